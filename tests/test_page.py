"""The comparison page."""

import re
from base64 import b64encode
from hashlib import sha256
from html.parser import HTMLParser

from harness import writes

MARKUP = "<script>alert(1)</script><img src=x onerror=alert(1)>{{ 7*191 }}"
TOKEN = "ghp_" + "a1B2" * 9


class Page(HTMLParser):
    """What a browser would make of it, which must be nothing that acts or loads."""

    def __init__(self, source):
        super().__init__()
        self.tags, self.attributes, self._texts = set(), set(), []
        self.feed(source)
        self.text = " ".join("".join(self._texts).split())
        assert not self.tags & {"script", "img", "link", "a", "iframe", "object", "form"}
        assert not [name for name in self.attributes if name in ("src", "href", "style") or name.startswith("on")]
        (style,) = re.findall("<style>(.*?)</style>", source, re.DOTALL)
        assert f"default-src 'none'; style-src 'sha256-{b64encode(sha256(style.encode()).digest()).decode()}'" in source

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attributes)
        self._texts.append(" ")

    def handle_data(self, data):
        self._texts.append(data)


def test_the_page_has_the_decision_and_all_that_led_to_it(cli, repo):
    repo.commit({"tests/test_old.sh": "true\n"})
    cli.gate("sh -ec 'for each in tests/test_*.sh; do sh $each; done; echo gate says hello'")
    repo.git("config", "--global", "color.diff", "always")
    repo.commit({".gitignore": ".env\n", "dos.txt": "same\nlast\n"})
    repo.write(".env", "DB_PASSWORD=pass\n")
    cli.configure(workspace={"include": [".env"]})
    cli.fake_claude(
        writes({"dos.txt": "same\r\nlast", "b.txt": "right\n", "tests/test_right.sh": "grep -q right b.txt\n"})
    )
    cli.agents(other="echo wrong > b.txt; sed -i.old 's/line 10/ten/' a.txt; rm a.txt.old; mv src/c.txt src/d.txt")
    run = cli.json("run", "Make b right", "-s", "compete", "-a", "other", "-a", "claude")

    done = cli("compare", "--html", cli.home / "page.html")
    assert done.stdout == ""
    text, (other, claude) = Page((cli.home / "page.html").read_text()).text, (each["id"] for each in run["candidates"])
    for expected in (
        "Make b right",
        f"claude {claude} wins {run['reason']}",
        "tests/test_right.sh failed passed Votes 0 1",
        f"b.txt claude {claude} 1 b 1 right other {other} 1 b 1 wrong",
        "9 line 9 10 line 10 10 ten 11 line 11",
        "renamed from src/c.txt",
        "lines now end in CRLF, the final newline is removed 1 same 2 last 1 same 2 last",
        f"{claude} claude agent completed",
        "gate passed",
        f"${run['candidates'][1]['cost_usd']:.2f}",
    ):
        assert expected in text
    assert re.search(r"s gate says hello", text)
    assert cli.error("compare", "--html", "missing/page.html").startswith("cannot write missing/page.html")


def test_text_stays_text_and_secrets_and_paths_stay_at_home(cli, repo):
    key = "-----BEGIN PRIVATE KEY-----\n" + "".join(f"KEYLINE{n}\n" for n in range(20)) + "-----END PRIVATE KEY-----\n"
    repo.commit({".gitignore": ".env\nprivate\n", "key.pem": key + "after\n"})
    repo.write(".env", "DATABASE=shapeless-value-that-is-rather-long==\n")
    repo.write("private/.npmrc", "registry=ordinary-value\n//host/:_auth=shapeless1=\n")
    repo.write("private/secrets.json", '{"stripe":"shapeless two"}')
    repo.write("private/local.yml", "db:\r\n  password: shapeless-three\r\n")
    repo.write("private/master.key", "shapelessfour\n")
    cli.configure(workspace={"include": [".env", "private/"]})
    # Its last line is cut in the middle of the secret to make a summary.
    cli.gate(
        """sh -c 'pwd; seq 9000; echo $MY_TOKEN; printf "\\033[31m%95s" x | tr " " y; cat .env; exit 1'""", repairs=0
    )
    script = f"""
        cp .env copied.txt; echo "-I$HOME/notes {repo.path}/b.txt {TOKEN}" >> copied.txt
        cat private/.npmrc private/* | cut -d: -f2- >> copied.txt
        sed s/KEYLINE10/KEYLINE99/ key.pem > new; echo last >> new; mv new key.pem
        echo '{MARKUP}' > '<img src=x onerror=alert(1)>'; printf 'caf\\351 \\033[2J\\r\\n' > latin.txt
        printf '\\0\\1' > picture.png; seq 1000 > long.txt; seq 200000 > huge.txt; seq 400 | tr -d '\\n' > wide.txt
        mkdir z; for n in $(seq 60); do : > z/$n; done; echo '{MARKUP}'; cat .env"""
    variables = {"MY_TOKEN": "value-of-a-variable"}
    cli.agents(solo=script)
    cli("run", f"{MARKUP}\nuse {TOKEN}", code=1, env=variables)

    source = cli("compare", "--html", "-", env=variables).stdout
    text = Page(source).text
    assert not re.search(f"shapeless|KEYLINE|{TOKEN}|value-of-a|{cli.home.parent}|\x1b|1337", source)
    assert text.count(MARKUP) == 5  # the title, the heading, the whole task, the reply and the diff
    for expected in (
        "No winner",
        "1 DATABASE=[masked] 2 -I~/notes ./b.txt [masked]",
        "registry=ordinary-value",
        "23 after 24 last",
        "caf\\xe9 \\x1b[2J",
        "new, binary: 2 bytes",
        "600 more lines not shown",
        "too large to show",
        "and 592 more characters",
        "8 more files not shown: z/",
        "[only the end is shown]",
    ):
        assert expected in text


def test_a_follow_up_has_the_tasks_before_it(cli):
    cli.run("echo more >> b.txt")
    cli("continue", "Then this")
    cli("continue", "And this")
    assert "And this It follows up on Do the task Then this" in Page(cli("compare", "--html", "-").stdout).text


def test_a_room_has_a_page_with_its_rounds_and_its_selection(cli):
    cli.agents(one="echo one >> b.txt", two="echo two >> b.txt")
    room = cli.json("room", "create", "Improve b")["id"]
    assert "No rounds yet" in Page(cli("compare", room, "--html", "-").stdout).text
    first = cli.json("room", "round", room)
    cli("room", "round", room, "Once more")
    cli("room", "select", room, first["candidates"][1]["id"], "--rationale", "It is <b>short</b>")

    whole = Page(cli("compare", room, "--html", "-").stdout).text
    assert f"two {first['candidates'][1]['id']} of round 1 is selected It is <b>short</b>" in whole
    assert re.search(r"2 rounds, 4 calls, \S+, cost unknown", whole) and whole.count("wins this round") == 2
    assert re.findall(r"Round \d", whole) == ["Round 2", "Round 1"] and "Once more" in whole
    assert cli.json("room", "compare", room, "--round", "1", "--html", cli.home / "room.html")["id"] == room
    assert re.findall(r"Round \d", Page((cli.home / "room.html").read_text()).text) == ["Round 1"]
    assert cli.error("compare", "zzzzz") == "this project has no run 'zzzzz'"
