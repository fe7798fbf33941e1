"""Scripts, languages, and the terms of inflected words, names in code and versions."""

import pytest

from amvl.text.languages import Script, script_of
from amvl.text.terms import query_terms, speaker_term, terms

SCRIPTS = {
    Script.ENGLISH: [
        *(
            "",
            "42",
            "ok",
            "🎉",
            "Take care",
            "Makes sense",
            "See ya",
            "crème brûlée",
            "Leonardo da Vinci",
            "ls -la && du",
        ),
        *("Take care", "Makes sense", "See ya"),
        *("Die Hard", "fox den", "im Ben", "Dan Brown, Die Hard, MIT", "im gonna die in the den"),
        "We met José at the café in São Paulo",
        "Ella flew to Los Angeles with Ludwig van der Berg",
        "It has a certain je ne sais quoi that I can't put into words",
        "for el in els: de = os.path.join(el, su)",
        "My teacher wrote 你好 on the board",
    ],
    Script.OTHER_LATIN: [
        *("Tengo dos perros en casa", "Mi hermana vive en Madrid", "Ich habe zwei Katzen"),
        *("Die Kinder spielen mit den Hunden im Garten", "Die Katze liegt im Korb"),
        *("¿Cuántos planetas hay?", "¡Buenas noches!"),
        *("Ik woon in een klein huis", "Saya suka kopi", "Tôi thích uống cà phê sữa"),
    ],
    Script.CYRILLIC: ["Я купил новый iPhone вчера"],
    Script.CJK: ["我的iPhone坏了", "ｺｰﾋｰが好き", "서울에서 살아요"],
    Script.OTHER: ["मैं दिल्ली में रहता हूँ", "Μένω στην Αθήνα", "ฉันชอบกาแฟ"],
}


@pytest.mark.parametrize(("script", "text"), [(s, t) for s in SCRIPTS for t in SCRIPTS[s]])
def test_script(script, text):
    assert script_of(text) is script


def matched(query, text):
    """The share of the query's weight that the text has."""
    weights, alternatives = query_terms(query)
    held = {alternatives.get(term, term) for term in terms(text)}
    return sum(weights[term] for term in held & weights.keys()) / sum(weights.values())


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("кошка", "Он долго играл с кошкой"),
        ("красный", "Купила красную куртку"),
        ("δρόμος", "Οι δρόμοι ήταν άδειοι"),
        ("مدرسة", "ذهبت إلى المدرسة"),
        ("लड़का", "लड़कों ने खाना खाया"),
        ("comprar", "Ayer compré una bicicleta para mi hija"),
        ("canción", "Me gustan las canciones de los ochenta"),
        ("viajar", "Nós viajamos para o Porto com minha mãe"),
        ("cheval", "Elle a deux chevaux dans son pré"),
        ("école", "Je suis devant l'école"),
        ("gatto", "Ho due gatti che dormono sempre"),
        ("Haus", "Wir haben uns drei Häuser angesehen"),
        ("boek", "Ik heb de boeken naar zolder gebracht"),
        ("bil", "Jag har sålt bilen till min bror"),
        ("hund", "Jeg går tur med hunden hver dag"),
        ("talo", "Me asumme isossa talossa ja pidän siitä"),
        ("kitap", "Bu kitapları çok seviyorum"),
        ("ház", "A kutya nem alszik a házban"),
        ("samochód", "Nie mam już samochodu"),
        ("hrad", "Byli jsme na hradě"),
        ("makan", "Saya suka makanan yang pedas"),
        ("¿Qué bicicletas compramos para ella?", "Ayer compré una bicicleta para mi hija"),
        ("Haus", "She sent me this and I could not read it. Wir haben drei Häuser. What is it?"),
        ("Where is Alejandro?", "Alejandro no está en la oficina"),
        ("Ben", "Ik heb het aan Ben gegeven"),
        ("¿Dónde está el docker?", "We run it in Docker"),
        ("purge stale cart items", "call purgeStaleCartItems()"),
        ("purgeStaleCartItems", "call purge_stale_cart_items()"),
        ("http server", "an HTTPServer"),
        ("user ids", "userIDs"),
        *((name.lower(), name) for name in ("iPhone", "GitHub", "McDonald")),
        *((name, name.lower()) for name in ("iPhone", "McDonald")),
        ("3.12.0", "Release v3.12.0."),
        ("v3.12.0", "Release 3.12.0"),
        ("3.12.0", "pkg@v3.12.0-rc1"),
    ],
)
def test_all_of_the_query_is_found(query, text):
    assert matched(query, text) == 1


@pytest.mark.parametrize(
    ("query", "right", "wrong"),
    [
        ("GitHub", "on github", "a git hub"),
        ("StaleCartItems", "purgeStaleCartItems", "the cart has items"),
        ("purge_stale_items", "purgeStaleItems", "purge the stale items"),
        ("3.12.0", "v3.12.0", "v3.12.1 v2.12.0"),
        ("v3.12.0", "3.12.0", "v3.12.1 v2.12.0"),
        ("organic", "organic food", "an orga meeting"),
    ],
)
def test_the_closer_text_has_more_of_the_query(query, right, wrong):
    assert matched(query, right) > matched(query, wrong)


@pytest.mark.parametrize(
    ("text", "content"),
    [("¿Dónde está el perro de mi hermana?", "perro hermana"), ("Где моя собака?", "собака")],
)
def test_function_words_are_no_terms_and_each_other_word_is_one(text, content):
    assert list(query_terms(text).weights) == terms(content)


def test_english_keeps_what_other_languages_drop_and_offers_no_alternatives():
    text = "When did my son die in the war?"
    assert terms(text) == [*terms("son"), *terms("die"), *terms("war")]
    assert query_terms(text) == (dict.fromkeys(terms(text), 1), {})


def test_a_function_character_counts_only_in_a_pair():
    assert terms("的") == []
    assert matched("目的", "旅行的目的") > matched("目的", "我的节目")


def test_a_random_key_is_one_term():
    assert len(terms("aB3xQz9KpLm2Rt")) == 1


def test_a_speaker_is_known_by_the_whole_name():
    assert speaker_term("MaryAnn") == terms("maryann")[0]
