"""Real programs that write, on a mount."""

import contextlib
import importlib.util
import os
import subprocess
import sys
import textwrap

import pytest

from harness import ALICE, KIB, MIB, product

pytestmark = pytest.mark.usefixtures("passthrough")


@pytest.fixture
def mounted(source, mount):
    return mount(source)


def run(*command, **options):
    """Its output."""
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, **options)
    return done.stdout


def python(program, *arguments):
    return run(sys.executable, "-Wignore", "-c", textwrap.dedent(program), *arguments)


@contextlib.contextmanager
def conversation(*command):
    """Gives a function that sends the program a line and returns its answer."""
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as job:

        def ask(line):
            print(line, file=job.stdin, flush=True)
            return job.stdout.readline().strip()

        yield ask


@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="PyTorch is not installed")
def test_torch_loads_the_checkpoint_that_it_saved_over_a_warm_one(source, mounted):
    program = """
        import subprocess, sys, torch
        path, on_source, *preload = sys.argv[1:]
        for rows in (700, 300):
            saved = torch.rand(rows, 1000)
            torch.save({"weights": saved}, path)
            assert torch.equal(torch.load(on_source)["weights"], saved)
            assert torch.equal(torch.load(path)["weights"], saved)
            subprocess.run([*preload, path], check=True)
            assert torch.equal(torch.load(path)["weights"], saved)
    """
    python(program, mounted / "model.pt", source.backing / "model.pt", product.program(), "preload")


def test_h5py_extends_a_warm_file(source, mounted):
    extend = """
        import h5py, numpy, sys
        with h5py.File(sys.argv[1], "a") as file:
            file.create_dataset(sys.argv[2], data=numpy.arange(200000), chunks=(5000,))
    """
    total = """
        import h5py, sys
        for path in sys.argv[1:]:
            with h5py.File(path, "r") as file:
                print(sum(int(each[:].sum()) for each in file.values()))
    """
    for count in (1, 2):
        python(extend, mounted / "data.h5", f"part{count}")
        totals = python(total, mounted.warm("data.h5"), source.backing / "data.h5")
        assert totals.split() == [str(count * sum(range(200000)))] * 2


LMDB_READER = """
import lmdb, sys
database = lmdb.open(sys.argv[1], readonly=True, map_size=2**26)
for _ in sys.stdin:
    with database.begin() as transaction:
        print(sum(value == key * 500 for key, value in transaction.cursor()), flush=True)
"""


@pytest.mark.parametrize("writemap", [False, True], ids=["write", "writemap"])
def test_an_lmdb_reader_sees_each_commit_of_another_process(source, mounted, writemap):
    def commit(batch):
        writer = """
            import lmdb, sys
            path, batch, writemap = sys.argv[1:]
            with lmdb.open(path, map_size=2**22, writemap=writemap == "True") as database:
                with database.begin(write=True) as transaction:
                    for key in (f"{batch}-{number}".encode() for number in range(100)):
                        transaction.put(key, key * 500)
        """
        python(writer, mounted / "db", str(batch), str(writemap))

    def reading(path):
        return conversation(sys.executable, "-c", LMDB_READER, path)

    commit(1)
    with reading(mounted.warm("db")) as ask:
        assert ask("") == "100"
        for batch in (2, 3):
            commit(batch)
            assert ask("") == f"{batch}00"
    with reading(source.backing / "db") as ask:
        assert ask("") == "300"


SQL_CLIENT = """
import sqlite3, sys
database = sqlite3.connect(sys.argv[1], timeout=0, isolation_level=None)
for line in sys.stdin:
    try:
        print(*database.execute(line).fetchone() or ["done"], flush=True)
    except sqlite3.Error as error:
        print(error, flush=True)
"""


@pytest.mark.parametrize(("journal", "nodes"), [("delete", 1), ("delete", 2), ("wal", 1)])
def test_two_sqlite_writers_take_turns(source, mounted, mount, journal, nodes):
    def connect(folder):
        return conversation(sys.executable, "-c", SQL_CLIENT, folder / "db")

    run("sqlite3", mounted / "db", f"PRAGMA journal_mode={journal}; CREATE TABLE rows (data)")
    mounted.warm("db")
    with connect(mounted) as one, connect(mount(source) if nodes == 2 else mounted) as other:
        assert one("PRAGMA journal_mode") == journal
        for count, (writer, rival) in enumerate([(one, other), (other, one)] * 5):
            assert writer("BEGIN IMMEDIATE") == "done"
            assert writer("INSERT INTO rows VALUES (randomblob(20000))") == "done"
            assert rival("BEGIN IMMEDIATE") == "database is locked"
            assert rival("SELECT count(*) FROM rows") == str(count)
            assert writer("COMMIT") == "done"
            assert rival("SELECT count(*) FROM rows") == str(count + 1)
    check = "PRAGMA integrity_check; SELECT count(*) FROM rows"
    assert run("sqlite3", source.backing / "db", check).split() == ["ok", "10"]


@pytest.fixture
def tree(workspace):
    """A folder with links, a hole, owners, an ACL and an xattr."""
    made = workspace.plain_source()
    made.populate({"empty": 0, "a/large": 2 * MIB + 1, "a/b/odd name\n": KIB})
    made.write("private", KIB, mode=0o400, owner=ALICE)
    made.write("a/program", KIB, mode=0o755)
    made.write_sparse("sparse", MIB, [MIB // 2], KIB)
    os.link(made.path / "a/large", made.path / "hard")
    os.symlink("a/large", made.path / "soft")
    os.setxattr(made.path / "empty", "user.origin", b"test")
    run("setfacl", "-m", f"u:{ALICE.uid}:rx,d:u:{ALICE.uid}:r", made.path / "a")
    return made


def differences(original, copy):
    options = ("-aHAX", "--checksum", "--delete", "--dry-run", "--itemize-changes")
    return run("rsync", *options, f"{original}/", f"{copy}/")


def test_git_clones_commits_and_repacks(source, mounted, tree):
    def git(folder, *arguments):
        identity = ("-c", "user.name=Test", "-c", "user.email=test@localhost")
        environment = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
        return run("git", *identity, "-C", folder, *arguments, env=environment)

    git(tree.path, "init", "-q")
    git(tree.path, "add", ".")
    git(tree.path, "commit", "-qm", "First")
    git(mounted, "clone", "-q", "--no-local", tree.path, "clone")
    clone = mounted.warm("clone")
    (clone / "empty").write_text("changed")
    git(clone, "commit", "-qam", "Second")
    git(clone, "gc", "-q")
    for folder in (clone, source.backing / "clone"):
        assert git(folder, "fsck", "--full", "--strict") == ""
        assert git(folder, "status", "--porcelain") == ""
        assert git(folder, "log", "--format=%s").split() == ["Second", "First"]


def test_rsync_copies_a_tree_and_updates_it_when_warm(plain_source, mount, tree):
    mounted = mount(plain_source)
    for version in (1, 2):
        tree.write("a/large", version * MIB, version)
        run("rsync", "-aHAX", f"{tree.path}/", mounted / "copy")
        assert differences(tree.path, plain_source.path / "copy") == ""
        assert differences(tree.path, mounted.warm("copy")) == ""


def test_tar_packs_and_unpacks_a_tree(plain_source, mount, tree):
    mounted = mount(plain_source)
    tar = ("tar", "--acls", "--xattrs", "--sparse", "--file", mounted / "tree.tar")
    run(*tar, "--create", "-C", tree.path, ".")
    (mounted / "copy").mkdir()
    run(*tar, "--extract", "-C", mounted / "copy")
    assert differences(tree.path, plain_source.path / "copy") == ""
    assert differences(tree.path, mounted / "copy") == ""


@pytest.mark.parametrize("how", ["psync", "mmap", "libaio --direct=1 --iodepth=8"])
def test_fio_verifies_its_random_writes_cold_warm_and_on_the_source(source, mounted, how):
    def fio(folder, *options):
        job = f"--name=job --rw=randwrite --size=2m --bs=16k --numjobs=2 --ioengine={how}"
        checks = "--verify=crc32c --verify_fatal=1 --verify_state_save=0 --end_fsync=1"
        run("fio", *job.split(), *checks.split(), *options, cwd=folder)

    fio(mounted)
    fio(source.backing, "--verify_only", "--direct=0")
    fio(mounted.warm(), "--verify_only")
