"""Made-up secrets and look-alikes, as templates that are filled in at run time.

`«b32»` stands for 32 random characters of the alphabet `b`, and `§` for the secret in its context.
"""

import random
import re
import string
from dataclasses import dataclass

_ALPHABETS = {
    "a": string.ascii_letters,
    "b": string.ascii_letters + string.digits,
    "c": string.ascii_uppercase + string.digits,
    "d": string.digits,
    "h": "0123456789abcdef",
    "l": string.ascii_lowercase,
    "n": string.ascii_lowercase + string.digits,
    "p": string.ascii_letters + string.digits + "!#%^*_+-",
    "s": string.ascii_letters + string.digits + "+/",
    "u": string.ascii_letters + string.digits + "-_",
}
_SLOT = re.compile(r"«([a-z])(\d+)»")
_UUID = "«h8»-«h4»-4«h3»-a«h3»-«h12»"


def filled(template: str, rng: random.Random) -> tuple[str, list[str]]:
    """The text, and the random parts in it."""
    parts: list[str] = []

    def fill(slot: re.Match[str]) -> str:
        parts.append("".join(rng.choices(_ALPHABETS[slot[1]], k=int(slot[2]))))
        return parts[-1]

    return _SLOT.sub(fill, template), parts


@dataclass(frozen=True)
class Group:
    """Each kind of secret is tried in each context."""

    kinds: tuple[str, ...]
    contexts: tuple[str, ...]


def _pem(label: str, lines: int, separator: str = "\n", *, whole: bool = True) -> str:
    end = ["«s22»==", f"-----END {label}-----"] if whole else []
    return separator.join([f"-----BEGIN {label}-----", *["«s64»"] * lines, *end])


_ANYWHERE = (
    "§",
    "Here is my key: § Can you see why it fails?",
    "it's §.",
    "Use `§` for now",
    '{"value": "§"}',
    "client = Client('§')",
    "我的密钥是§，请帮我看看",
    '"first line\\n§\\nthird line"',
    "\\u0022§\\u0022",
    "-§\n+removed",
    "\x1b[32m§\x1b[0m",
    "saved as backup_§.txt",
)

KNOWN = {
    "Tokens with a known shape": Group(
        (
            *("sk-«b48»", "sk-proj-«u120»", "sk-ant-api03-«u93»AA", "sk-or-v1-«h64»", "sk-«h32»"),
            *("AIza«u35»", "ya29.«u100»", "GOCSPX-«u28»", "AKIA«c16»", "gsk_«b52»", "hf_«a34»"),
            *("ghp_«b36»", "gho_«b36»", "github_pat_«b22»_«b59»", "glpat-«u20»", "npm_«b36»"),
            *("xoxb-«d12»-«d13»-«b24»", "sk_live_«b24»", "whsec_«b32»", "SG.«u22».«u43»"),
            *("xai-«b80»", "pplx-«b48»", "r8_«b37»", "dop_v1_«h64»", "pypi-AgEI«u150»"),
            *("«d10»:AA«u33»", "M«b23».«u6».«u38»", "eyJ«u33».eyJ«u80».«u43»", "amvl_«h48»"),
            *("sq0atp-«u22»", "EAA«b150»", "sl.«u130»", "pat«b14».«h64»", f"pat-na1-{_UUID}"),
            *("NRAK-«c27»", "«h32»-us«d2»", "LTAI«b20»", "AKCp«b69»", "pul-«h40»", "bkua_«h40»"),
            *("«b14».atlasv1.«b67»", "ops_eyJ«b200»", "«b3»8Q~«u34»", "napi_«n64»"),
        ),
        _ANYWHERE,
    ),
    "Private keys": Group(
        (
            _pem("PRIVATE KEY", 25),
            _pem("RSA PRIVATE KEY", 25, "\r\n"),
            _pem("OPENSSH PRIVATE KEY", 5, " "),
            _pem("PRIVATE KEY", 25, "\\n"),
            _pem("EC PRIVATE KEY", 2, "\n    "),
            _pem("RSA PRIVATE KEY", 4, whole=False),
            _pem("PGP PRIVATE KEY BLOCK", 30),
        ),
        _ANYWHERE,
    ),
    "Shapeless tokens under a name": Group(
        ("«h32»", "«h64»", "«b32»", "«s40»", "«u43»", "«n24»", _UUID),
        (
            "MISTRAL_API_KEY=§",
            'export AWS_SECRET_ACCESS_KEY="§"',
            "AZURE_OPENAI_KEY=§\nREGION=west",
            '{"client_secret": "§", "scope": "read"}',
            '{\\"apiKey\\":\\"§\\"}',
            "service:\n  token: §\n  retries: 3",
            "const authToken = '§';",
            "curl -H 'Authorization: Bearer §' localhost",
            "Authorization: Basic §",
            "X-Api-Key: §",
            "https://example.com/v1/items?api_key=§&page=2",
            "tool --api-key § --verbose",
            "my API key is §, is that the right one?",
            "- name: API_KEY\n  value: §",
            '{"name": "API_TOKEN", "value": "§"}',
            "ENV API_KEY §",
            "os.environ['API_KEY'] = '§'",
            'os.getenv("API_KEY", "§")',
            "https://§@example.com/repo.git",
            "Cookie: sessionid=§",
            "AccountName=a;AccountKey=§;",
            "| API key | § |",
            "API key:\n```\n§\n```",
            "**Token:** `§`",
            '<add key="ApiKey" value="§" />',
            "API_KEY_PROD=§",
        ),
    ),
    "Passwords in settings": Group(
        ("«b12»", "«p16»", "«l8»«d2»", "«b24»"),
        (
            "postgresql://app:§@db.example.com:5432/main",
            "redis://:§@localhost:6379",
            "Server=db;User Id=sa;Password=§;Encrypt=true",
            "host=db user=app password=§ dbname=main",
            "DB_PASSWORD=§",
            "PGPASSWORD='§' psql",
            '{"user": "app", "password": "§"}',
            "db:\n  password: §\n  port: 5432",
            'connect(user="app", password="§")',
            "curl -u app:§ localhost",
            "mysql -u root -p§ main",
            "<password>§</password>",
            "CREATE USER app WITH PASSWORD '§';",
            "CREATE USER app IDENTIFIED BY '§';",
            "machine example.com login app password §",
            "sshpass -p § ssh host",
            "redis-cli -a § ping",
            "requirepass §",
            "app:§@tcp(db:3306)/main",
            "[db]\npassword = §",
            'auth=("app", "§")',
            "tool --password §",
            "define('DB_PASSWORD', '§');",
            "- name: DB_PASSWORD\n  value: §",
        ),
    ),
}

LOOK_ALIKES = (
    "The door code is «d4», and the gate's is «d6»#",
    "DOOR_KEY=«d6»",
    "the cabin wifi password is «l8»«d2»",
    "Guest wifi password: «l8»«d2»",
    "Fixed in «h40», reverted in «h7»",
    "GIT_COMMIT=«h40»",
    "CACHE_KEY=«h40»",
    f"The order is {_UUID}",
    f'{{"idempotency_key": "{_UUID}", "key": "{_UUID}"}}',
    f"The file is under key-{_UUID}",
    "image@sha256:«h64»",
    '"integrity": "sha512-«s86»=="',
    "Tracking number 1Z«c16», booking «c6», IBAN DE«d20»",
    "https://docs.example.com/document/d/«u44»/edit?usp=sharing",
    "http://localhost:«d4»/@«l6»/posts",
    "git@example.com:«l6»/«l8».git",
    "ssh-ed25519 AAAA«s64» laptop",
    _pem("PUBLIC KEY", 4),
    "A key file starts with -----BEGIN RSA PRIVATE KEY----- and then has «d2» lines",
    "public_key: «s43»=",
    "pk_live_«b24» is the publishable one",
    'api_key=os.environ["«c8»_API_KEY"]',
    "const token = process.env.«c8»_TOKEN;",
    "password = getpass(); secret_key = settings.SECRET_KEY_V«d1»",
    "def login(user: str, password: str, max_tokens=«d4»): ...",
    "connect(password=password, token=self.oauth2_access_token)",
    "OPENAI_API_KEY=your-api-key-here\nDB_PASSWORD=${DB_PASSWORD}",
    "postgresql://user:password@localhost:«d4»/main",
    "Authorization: Bearer <token>, or Bearer YOUR_ACCESS_TOKEN",
    "sk-learn-compatible-estimators-v«d1» and hf_hub_download_with_retries_v«d1»",
    'REQUIRED = ["DB_PASSWORD", "DB_HOST", "password", "email"]',
    "Enter your password:\nThen press «d1»",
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
    "Replace `<PASSWORD>`, `<HOST>` and `DB_PASSWORD=` with `yours`",
    "The key is practice. My secret: «d2» minutes a day. Boarding pass: «c6»",
)
