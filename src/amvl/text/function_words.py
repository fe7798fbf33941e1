"""The commonest words of languages other than English, under the names of their Snowball stemmers.

They tell one language from another, and are no search terms in their own. A word that also names
a thing ("été", "estado") is left out.
"""

# After the bar: letters beyond ASCII that the language's words often have.
_LATIN = {
    "spanish": """el la los las un una unos unas de del al a en y o que qué por para con sin se es
        son está están estoy esta este esto ese esa eso fue era soy ser no lo le les me te nos mi
        mis tu tus su sus yo él ella
        ellos pero como cómo más mas muy ya hay he ha han cuando cuándo
        donde dónde cuál cual quién porque también tengo tiene desde hasta sobre entre | áéíóúñ""",
    "portuguese": """o a os as um uma de do da dos das em no na nos nas ao aos à e é ou que por para
        pelo pela com sem se não nao eu ele ela eles você voce me meu minha meus minhas seu sua
        foi são está estou esta este isso esse essa mas mais muito como quando onde qual quem
        porque também já tem tenho | áâãàçéêíóôõú""",
    "french": """le la les l un une des de du d au aux à a et ou où que qu qui quoi quel quelle ce
        cet cette ces c je j tu il elle on nous vous ils elles me m te t se s ne n pas mon ma mes
        ta sa son ses notre votre leur est sont suis ai as avons avez ont était en y dans pour par
        sur avec sans chez mais plus très comme quand comment pourquoi | àâçéèêëîïôùûœ""",
    "italian": """il lo la l i gli le un uno una di del dell della dei delle degli a al all alla ai
        da dal dalla in nel nell nella su sul sulla con per tra e è o che chi non si mi ti ci io
        lui lei noi mio mia miei suo sua sono ho hai ha abbiamo hanno era ma più molto come quando
        dove perché anche questo questa quale | àèéìòù""",
    "catalan": """el la els les l un una uns unes de d del dels al als a en i o que què per amb
        sense es és són està no em et ens hi ho jo meu meva seu seva però més molt com quan on
        perquè també aquest aquesta això vaig va vam he ha han tinc | àçèéíïòóú""",
    "romanian": """un o unui unei de la în din pe cu și şi si sau că să ce care cine nu se eu el ea
        noi meu mea mei este e sunt am ai a au fost dar mai foarte pentru când unde cum acest
        această îmi lui | ăâîșțşţ""",
    "german": """der die das den dem des ein eine einen einem einer und oder aber ich du er sie es
        wir ihr mich mir dich dir sich uns mein meine meinen meinem meiner ist sind bin war waren
        habe hast hat haben hatte wird werden wurde kann muss soll nicht kein keine zu zum zur in
        im an am auf aus bei mit nach von vom vor für über um dass wenn als wie was wer wo wann
        warum welche auch noch nur sehr schon | äöüß""",
    "dutch": """de het een en of maar ik je jij hij zij ze we wij me mij mijn ons onze zijn is ben
        was heb hebt heeft hebben had wordt worden kan moet zal niet geen te in op aan bij met naar
        van voor uit om over dat die dit deze er als wat wie waar wanneer hoe waarom welke ook nog
        | ëï""",
    "swedish": """en ett den det de och eller men jag du han hon vi mig dig sig min mitt mina är
        var har hade ska kan inte att som i på av för till med om från vad vem när hur varför
        vilken också mycket | åäö""",
    "danish": """en et den det de og eller men jeg du han hun vi mig dig sig min mit mine er var har
        havde skal kan ikke at som i på af for til med om fra hvad hvem hvor hvornår hvordan
        hvorfor også meget noget blev efter | æøå""",
    "norwegian": """en et ei den det de og eller men jeg du han hun vi meg deg seg min mitt mine er
        var har hadde skal kan ikke at å som i på av for til med om fra hva hvem hvor når hvordan
        hvorfor også mye noe ble etter | æøå""",
    "finnish": """ja tai mutta että kun jos ei en on ovat oli olen olet olin olemme ole minä sinä
        hän me he se tämä minun minulla minulle meidän hänen sen mikä mitä missä milloin kuka miten
        miksi joka myös kanssa vain niin kuin jo vielä | äö""",
    "estonian": """ja või aga et kui ei on oli olen ma mina sa ta me nad see minu mu mul meie tema
        mis mida kus millal kes kuidas miks ka väga oma ning | äöõü""",
    "hungarian": """a az egy és vagy de hogy ha nem is én te ő mi ez ezt azt van volt vagyok lesz
        meg már még csak nagyon mit hol mikor ki hogyan miért nekem aki ami | áéíóöőúüű""",
    "polish": """i a w we z ze na do o od po za dla przez przy nie się że to ten ta jest są był była
        było jestem mam ja ty on ona my mnie mi mój moja moje mojego mojej ale lub czy jak co kto
        gdzie kiedy dlaczego który która bardzo już też tylko | ąćęłńóśźż""",
    "czech": """a i v ve s se z ze na do o od po za pro k u že to ten ta je jsou jsem jsi jsme byl
        byla bylo mám já ty on ona my mi mě můj moje ale nebo jak co kdo kde kdy proč který která
        velmi už také není si | áčďéěíňřšťúůýž""",
    "serbian": """i a u na sa s za od do iz o po je su sam smo se da ne ja ti on ona mi moj moja
        moje ali ili kao što šta ko gde gdje kada kako zašto koji koja nije bio bila će ću imam
        | čćđšž""",
    "lithuanian": """ir ar bet kad kai į iš su ant apie prie po ne aš tu jis ji mes mano man yra
        buvo esu tai kas kur kada kaip kodėl labai savo | ąčęėįšųūž""",
    "turkish": """bir ve veya ama ile için bu şu o ben sen biz benim bana de da ki mi mı mu mü ne
        nerede nasıl neden hangi kim çok daha en değil var yok gibi kadar sonra önce her
        | çğıöşü""",
    "indonesian": """yang dan atau tetapi tapi di ke dari untuk dengan pada dalam ini itu saya aku
        kamu anda dia kami kita mereka tidak bukan adalah ada akan sudah telah sedang bisa juga
        sangat apa siapa mana kapan bagaimana karena |""",
    "basque": """eta edo baina ez bat da dira zen dut du dugu ditut naiz nire zure gure hau hori
        zer non noiz nola oso ere dago |""",
    "irish": """an na agus nó ach ní níl tá bhí is mé tú sé sí mo do ag ar le i sa go seo sin cad cá
        conas agam liom | áéíóú""",
    "esperanto": """la kaj aŭ sed ne mi vi li ŝi ni ili mia estas estis havas de en al kun por ke
        kio kie kiam kiel tio tre | ĉĝĥĵŝŭ""",
    "sesotho": """ke le ho ka ea ya oa wa ba ha hore empa kapa bona rona eena yena haholo hobane
        joang jwang kae |""",
}

# Where a script's own stemmer is another language's. These lists avoid that language's words.
SECOND_IN_SCRIPT = {
    "CYRILLIC": "serbian",
    "ARABIC": "persian",
    "DEVANAGARI": "nepali",
    "HEBREW": "yiddish",
}
_SECOND = {
    "serbian": "је су смо са ја мој моја моје шта који која није био ће ћу имам као када зашто",
    "persian": "است را از که این آن برای با یک هستم دارم بود کجا چه خیلی",
    "nepali": "छ छन् छु थियो मेरो तपाईं हामी पनि लागि यो त्यो र",
    "yiddish": "און איז דער דאס מיט ניט נישט פון האב",
}

FIRST_IN_SCRIPT = {
    "CYRILLIC": "russian",
    "GREEK": "greek",
    "ARABIC": "arabic",
    "ARMENIAN": "armenian",
    "DEVANAGARI": "hindi",
    "TAMIL": "tamil",
}
"""The stemmer for every word in a script, by the first word of its letters' Unicode names."""

_BEYOND_LATIN = """
и а но или в во на с со к у о об от до из за по для при про не ни же ли бы что чтобы как где когда
кто почему какой какая какие это этот эта то я ты он она оно мы вы они меня мне тебя тебе его ее ему
ей нас нам вас вам их мой моя мое мои моего моей мою наш был была было были быть уже еще очень тоже
так если і й та що це як з від
ο η το οι τα του της των τον την τους τις ένα μια ένας και ή αλλά να θα δεν σε στο στη στην στον
στα με για από που τι πώς πότε είναι ήταν μου σου μας εγώ αυτό
في من إلى عن مع هذا هذه ذلك التي الذي أن أنا هو هي نحن كان لا ما ماذا هل أين متى كيف أو و قد
का की के को में से पर ने और या है हैं था थी थे हूँ हूं मैं मेरा मेरी मेरे मुझे हम आप यह वह एक नहीं भी क्या कब कहाँ
և եւ է են եմ էր ես իմ այս այն որ ու
ஒரு மற்றும் நான் என் இது அது இந்த அந்த என்ன
של את על עם אני הוא היא זה לא מה גם אבל או שלי
"""

# Words of these lists that are also at home in English, in names or in code, and so prove little.
_OFTEN_ENGLISH = """
ada ai al ale ali ami ant aux bat ben bet bin bio biz cad care chi co come comment con cum dell
della dia dig din dir dove em ere est et go ha han hat hay hi ho imam io kiel kim ma man mana mano
men met mi mia min mina mine mitt mon mu nell non ole op os par para per plus pour pro sam sans see
sense seo sin son soy ta ten till um vain van var vi war wat ya yo zen
"""
_SELDOM_ENGLISH = """
dal dan del dem den die dos ei ella elle era eta hast hon hun im kai las lei lo los med meg mig mir
mit nas nos pas sen ser sig ska til
"""

LATIN_LANGUAGES = tuple(_LATIN)
LETTERS = {name: frozenset(text.partition("|")[2].strip()) for name, text in _LATIN.items()}
FUNCTION_WORDS = {
    name: frozenset(
        [*_LATIN.get(name, "").partition("|")[0].split(), *_SECOND.get(name, "").split()]
    )
    for name in _LATIN | _SECOND
}
STOP_WORDS_BEYOND_LATIN = frozenset(_BEYOND_LATIN.split())
"""Their script is enough to know them by."""
SELDOM_ENGLISH = frozenset(_SELDOM_ENGLISH.split())
ALSO_ENGLISH = SELDOM_ENGLISH.union(_OFTEN_ENGLISH.split())
FUNCTION_CHARACTERS = frozenset(
    "的了是在我你他她它们們吗嗎呢吧啊呀和也就都很这這那个個有不のはがをにでとも"
)
"""Chinese and Japanese. They are no terms alone, but still pair with their neighbours."""
