"""Seeded: any tree can be made into any other, and undo gives the first back with what was edited since."""

import os
import random

import pytest

from harness import contents
from syncmill.journal.journal import Journal
from syncmill.journal.plan import Change
from syncmill.journal.undo import plan_undo
from syncmill.state.project import open_database

NAMES = ["a", "b c", "-é\n*"]
TEXTS = [b"", b"one\n", b"one\r\ntwo", b"\0\xff", "".join(f"line {n}\n" for n in range(9)).encode()]


def plant(chance, folder, depth=2):
    """So few names that a file, a link and a folder often take each other's place."""
    folder.mkdir(exist_ok=True)
    for name in chance.sample(NAMES, chance.randint(1, len(NAMES))):
        kind = chance.choice(["file", "file", "link", *["folder"] * depth])
        if kind == "folder":
            plant(chance, folder / name, depth - 1)
        elif kind == "link":
            (folder / name).symlink_to(chance.choice([*NAMES, "nowhere"]))
        else:
            (folder / name).write_bytes(chance.choice(TEXTS))
            (folder / name).chmod(chance.choice([0o644, 0o755]))


def paths(root):
    walk = os.walk(os.fsencode(root))
    inside = (os.path.join(top, name) for top, folders, names in walk for name in (*folders, *names))
    return {path[len(os.fsencode(root)) + 1 :] for path in inside if b"/.git" not in path}


def everything(root):
    return contents(root), paths(root)


def test_the_journal_goes_from_any_tree_to_any_other_and_back(tmp_path):
    journal = Journal(open_database())
    for seed in range(40):
        chance, root, wanted = random.Random(seed), tmp_path / f"root-{seed}", tmp_path / f"wanted-{seed}"
        plant(chance, root)
        plant(chance, wanted)
        before = everything(root)
        with journal.plan(root) as plan:
            touched = paths(root) | paths(wanted)
            plan.set_changes({path: Change(path, plan.keep(root, path), plan.keep(wanted, path)) for path in touched})
            entry = journal.carry_out(plan, "run", "apply")
        assert everything(root) == everything(wanted), seed
        with journal.plan(root) as plan:
            assert plan_undo(plan, entry, journal.contents(entry)) == [], seed
            journal.carry_out(plan, "run", "undo")
        assert everything(root) == before, seed


@pytest.mark.parametrize("seed", range(2))
def test_apply_and_undo_keep_what_the_user_did_before_and_between(cli, repo, tmp_path, seed):
    chance, wanted, lines = random.Random(seed), tmp_path / "wanted", repo.read("a.txt")
    for number in range(12):
        for root in (repo.path, wanted):
            (root / "trees").mkdir(parents=True, exist_ok=True)
            plant(chance, root / "trees" / str(number))
        if number == 6:
            repo.commit()
    cli.run(f"rm -r trees; cp -pRP {wanted}/trees .; sed 's/line 2$/theirs/' a.txt > t; mv t a.txt")
    repo.replace("a.txt", "line 10\n", "before\n")
    before = everything(repo.path / "trees")
    cli("apply")
    assert everything(repo.path / "trees") == everything(wanted / "trees")
    repo.replace("a.txt", "line 18\n", "between\n")
    cli("undo")
    assert everything(repo.path / "trees") == before
    assert repo.read("a.txt") == lines.replace("line 10\n", "before\n").replace("line 18\n", "between\n")
