import amvl

CREATE = ("keys", "create", "--embedder", "fast")


def test_a_key_is_made_listed_and_revoked(cli):
    made = cli.json(*CREATE, "--scope", "a/b", "--scope", "é", "--read-only", "--name", "reports")
    secret = made.pop("key")
    assert (made["scopes"], made["read_only"], made["name"]) == (["a/b", "é"], True, "reports")
    assert cli.json("keys", "list") == [made]
    table = cli("keys", "list").out
    assert all(part in table for part in (made["id"], "read", "reports", "'a/b', 'é'"))
    assert secret not in table
    assert cli.json("keys", "revoke", made["id"]) == {"revoked": made["id"]}
    assert cli.json("keys", "list") == []


def test_stdout_holds_the_secret_alone(cli):
    result = cli(*CREATE)
    with amvl.open() as store:
        key = store.keys.find(result.out.strip())
    assert (key.scopes, key.read_only) == (None, False)
    assert f"amvl keys revoke {key.id}" in result.err
    assert "every scope" in cli("keys", "list").out


def test_no_keys_is_not_an_error(cli):
    result = cli("keys", "list")
    assert (result.status, result.out) == (0, "")
    assert "amvl keys create" in result.err


def test_mistakes_are_explained(cli):
    for arguments, words in (
        ((*CREATE, "--scope", ""), "empty"),
        (("keys", "revoke", "nope"), "no key with the id 'nope'"),
    ):
        result = cli(*arguments)
        assert (result.status, result.out) == (1, "")
        assert words in result.err
    assert cli.json("keys", "list") == []


def test_a_name_cannot_drive_the_terminal(cli):
    cli.json(*CREATE, "--name", "\x1b[31mred", "--scope", "\x1b[2J")
    table = cli("keys", "list").out
    assert "red" in table
    assert "\x1b" not in table
