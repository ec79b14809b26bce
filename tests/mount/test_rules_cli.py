"""emberfs policy, on a real mount."""

import pytest

from harness import ALICE, KIB, assert_refused

RULES = ["fname={*.log} bypass", "path={/llm/**}&size>{1M} cache --quota 2G"]
FILE = "".join(f"{rule}\n" for rule in RULES)


@pytest.fixture
def mounted(plain_source, mount):
    return mount(plain_source)


def policy(mounted, *arguments, **options):
    return mounted.cli("policy", *arguments, mounted.path, **options)


def listed(mounted):
    rules = mounted.json("policy", "list", mounted.path)["rules"]
    return [(rule["id"], rule["rule"]) for rule in rules]


def test_rules_keep_their_order_and_ids_over_restarts(mounted):
    policy(mounted, "add", "path={/llm/**} & size>{1024k}", "cache", "--quota", "2 GiB")
    policy(mounted, "add", "fname={*.log}", "bypass", "--first")
    policy(mounted, "add", "uid={5}", "pin")
    mounted.kill_worker()
    policy(mounted, "remove", 3)
    mounted.remount()
    policy(mounted, "add", "uid={6}", "pin")
    assert listed(mounted) == [(2, RULES[0]), (1, RULES[1]), (4, "uid={6} pin")]
    assert_refused(policy(mounted, "remove", 3, expect=1), "no rule 3")
    assert_refused(policy(mounted, "add", "uid={6}", "pin", expect=1), "rule 4")


def test_a_pcc_rule_is_taken_with_warnings_and_a_bad_one_is_not(mounted):
    done = policy(mounted, "add", "projid={500}&size>{4} rwid=2", "cache")
    assert "bare size is MiB" in done.stderr
    assert "rwid has no effect" in done.stderr
    assert_refused(policy(mounted, "add", "size>{4}&uid=5", "cache", expect=2), "column 14")
    assert listed(mounted) == [(1, "projid={500}&size>{4M} cache")]


def test_files_as_people_type_them_import_alike(mounted):
    no_rules = policy(mounted, "export").stdout
    for text in [
        FILE,
        FILE.rstrip(),
        "\ufeff" + FILE.replace("\n", "\r\n"),
        "# site rules\n\n \t\n" + FILE.replace("\n", "  # why\n\n"),
        "'FName={*.log}'\tBypass\nPATH={/llm/**}&SIZE>{1mb} CACHE --QUOTA=2g\n",
    ]:
        policy(mounted, "import", "-", input=no_rules)
        assert not listed(mounted)
        policy(mounted, "import", "-", input=text)
        assert policy(mounted, "export").stdout == FILE
    policy(mounted, "import", "-", "--append", input="uid={1} pin")
    assert policy(mounted, "export").stdout == FILE + "uid={1} pin\n"


def test_a_failed_import_changes_nothing(mounted):
    policy(mounted, "import", "-", input=FILE)
    done = policy(mounted, "import", "-", input="uid={1} pin\r\n\r\nuid={x} pin", expect=1)
    assert_refused(done, "line 3: column 6")
    assert_refused(policy(mounted, "import", "-", input="", expect=1), "is empty")
    many = "".join(f"uid={{{uid}}} pin\n" for uid in range(255))
    assert_refused(policy(mounted, "import", "-", "--append", input=many, expect=1), "256")
    mounted.remount()
    assert listed(mounted) == [(1, RULES[0]), (2, RULES[1])]


def test_explain_names_the_rule_and_the_reasons(plain_source, mounted):
    plain_source.populate({"llm/big": 2048 * KIB, "llm/small": KIB})
    (plain_source.backing / "link").symlink_to("llm/big")
    policy(mounted, "import", "-", input=FILE)
    found = mounted.json("policy", "explain", mounted / "link")
    assert (found["path"], found["id"], found["action"]) == ("/llm/big", 2, "cache")
    assert [rule["reason"] for rule in found["tried"]] == [
        "fname big fails fname={*.log}",
        "path /llm/big meets path={/llm/**}, size 2M meets size>{1M}",
    ]
    told = mounted.cli("policy", "explain", mounted / "llm/small").stdout
    assert "no rule matches" in told
    assert "size 1K fails size>{1M}" in told


def test_another_user_changes_nothing_and_learns_nothing_private(plain_source, mounted):
    plain_source.populate({"private/secret": KIB, "public": KIB})
    (plain_source.backing / "private").chmod(0o700)
    rule = f"uid={{{ALICE.uid}}} bypass"
    policy(mounted, "import", "-", input=rule)
    for arguments in (["add", "uid={1}", "pin"], ["remove", 1], ["import", "-"]):
        assert_refused(policy(mounted, *arguments, user=ALICE, input="#", expect=1), "owner")
    assert listed(mounted) == [(1, rule)]
    assert mounted.json("policy", "explain", mounted / "public", user=ALICE)["action"] == "bypass"
    assert mounted.json("policy", "explain", mounted / "public")["action"] == "cache"
    for name in ("private/secret", "private/absent"):
        done = mounted.cli("policy", "explain", mounted / name, user=ALICE, expect=1)
        assert_refused(done, "permission denied")


def test_a_damaged_database_is_reported_and_the_mount_goes_on(mounted):
    policy(mounted, "import", "-", input=FILE)
    assert mounted.stats()["policy_damaged"] == 0
    mounted.unmount()
    (mounted.cache / "policy.db").write_bytes(b"x" * 8192)
    (mounted.cache / "emberfs-marker").unlink()
    mounted.start()
    assert mounted.stats()["policy_damaged"] == 1
    assert "policy.db is damaged" in mounted.log()
    assert (mounted.cache / "policy.db.damaged1").read_bytes() == b"x" * 8192
    assert not listed(mounted)
    policy(mounted, "import", "-", input=FILE)
    assert policy(mounted, "export").stdout == FILE
