"""Samples written after the patterns were fixed, to try them on what they were not made for.

Once a pattern is changed to suit one of these, move it to `samples` and write new ones.
"""

from amvl.bench.redaction.samples import Group

SECRETS = {
    "Held out: known shapes, new places": Group(
        ("sk-proj-«u120»", "ghp_«b36»", "AIza«u35»", "hf_«a34»", "eyJ«u33».eyJ«u80».«u43»"),
        (
            "openai.AuthenticationError: Incorrect API key provided: §.",
            "> quoted from the mail:\n> §",
            "id,owner,value\n1,ops,§",
            "**§**",
            "<td>§</td>",
            "wss://example.com/live?auth=§#top",
            "echo -n § | base64",
            "-OLD=1\n+§",
            "-§\n+removed",
            "Mein Schlüssel lautet „§“",
            "\x1b[32m§\x1b[0m",
            "saved as backup_§.txt",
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
    "My locker combination is «d2»-«d2»-«d2» and the alarm PIN is «d4»",
    "The key is under the mat, lockbox code «d4»",
    "Network: Cabin\nPassword: «l8»«d2»",
    "wifi: cabin\npassword: «l8»«d2»",
    "Zoom meeting «d11», passcode: «b6»",
    "git cherry-pick «h40» && git tag v«d1».«d2»",
    "trace_id=«h32» span_id=«h16»",
    "The token contract is 0x«h40»",
    "token: 0x«h40»",
    "ETag: «h32»",
    "Key: PROJ-«d4»",
    "https://www.example.com/watch?v=«u11»&list=PL«u32»",
    "arn:aws:kms:eu-west-1:«d12»:key/«h8»-«h4»-«h4»-«h4»-«h12»",
    "Key fingerprint is SHA256:«s43»",
    '<li key="«h24»">',
    "cus_«b14» paid with pi_«b24»",
    'password = request.form["password"]',
    "password: z.string().min(«d1»),",
    "secretName: tls-«l6»-«n5»",
    "data:image/png;base64,«s400»",
)
