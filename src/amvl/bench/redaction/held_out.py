"""Samples written after the patterns were fixed, to try them on what they were not made for.

Once a pattern is changed to suit one of these, move it to `samples` and write new ones.
"""

from amvl.bench.redaction.samples import Group

SECRETS = {
    "Held out: known shapes, new places": Group(
        ("sk-proj-«u120»", "ghp_«b36»", "AIza«u35»", "hf_«a34»", "eyJ«u33».eyJ«u80».«u43»"),
        (
            "[12:04:55] DEBUG using §; retrying",
            "b'§'",
            "[link](https://example.com/?k=§)",
            "${OPENAI_KEY:-§}",
            "1.§",
            "@bot §🙏",
            "\t§\r\n",
            "ключ:§",
            "<![CDATA[§]]>",
            "&quot;§&quot;",
            "(see §)[^1]",
            "thekeyis§",
        ),
    ),
    "Held out: new shapes, no name": Group(
        (
            *("sk-admin-«u100»", "rk_test_«b24»", "ghu_«b36»", "xoxe.xoxp-1-«b160»", "CFPAT-«u43»"),
            *("fo1_«u43»", "dt0c01.«c24».«c64»", "rpa_«c46»", "sk_«h48»", "xau_«b33»", "«h32»"),
        ),
        ("§", "Try again with § please"),
    ),
    "Held out: new names and places": Group(
        ("«h32»", "«b40»", "«l6»«d3»«b4»"),
        (
            "DEEPL_AUTH_KEY=§",
            "Environment=GRAFANA_ADMIN_PASSWORD=§",
            'variable "db" {\n  master_password = "§"\n}',
            "kubectl create secret generic db --from-literal=password=§",
            "helm install db --set auth.rootPassword=§",
            "'password' => '§',",
            'ApiKey: "§",',
            'private static final String CLIENT_SECRET = "§";',
            "Ocp-Apim-Subscription-Key: §",
            "mongodb+srv://app:§@cluster.example.net/main",
            "grant_type=refresh_token&refresh_token=§",
            'props.setProperty("password", "§");',
            "ldapsearch -D cn=admin -w §",
            "db.example.com:5432:main:app:§",
            "gh secret set DEPLOY --body §",
            "APP_SALT=§",
        ),
    ),
}

LOOK_ALIKES = (
    "Garage keypad: «d5», then the star key",
    "Bike lock «d4», safe «d6», gym pass «d8»",
    "The password for the book club's door is «l7»",
    "Our Netflix password: «l6»«d3»",
    "Flight «c2»«d3», seat «d2»A, e-ticket «d13»",
    "Merge «h7» into «h7»; see PR «d4»",
    "md5 «h32»  release.tar.gz",
    '{"request_id": "req_«b24»", "next_page_token": "«u40»"}',
    "i-0«h16» in vpc-«h17»",
    "ssh_key_name = «l6»-key-«d4»",
    "tokenizer = AutoTokenizer.from_pretrained('«l5»/«l4»-«d1»B')",
    "PASSWORD_MIN_LENGTH=«d2»",
    "password: ${{ secrets.«c8» }}",
    "if password == stored_hash_v«d1»:",
    "Translation key: checkout.step«d1».title",
    "storageKey = 'app-v«d1»-«h8»-state'",
    "https://example.com:«d4»?next=a@«l5».org",
    "Serial number C02«c9», model A«d4»",
    "Secret Santa: «l6», budget «d2» euros",
    "user.password = hash«d1»;",
)
