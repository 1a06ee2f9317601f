"""Make the README's pictures from a real run on the demo project.

On Debian, it needs the packages chromium, fonts-dejavu-core and pngquant.
"""

import asyncio
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from syncmill.demo.sample import TASK
from syncmill.demo.stage import staged_sample
from syncmill.state.project import open_project
from syncmill.system.itself import OWN_COMMAND
from syncmill.system.places import config_file
from syncmill.tui.app import Tui
from syncmill.tui.pager import Pager

HERE = Path(__file__).resolve().parent
QUIET = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"


def photograph(page: Path, name: str, width: int, height: int) -> None:
    browser = shutil.which("chromium") or shutil.which("google-chrome") or sys.exit("Install Chromium first.")
    options = ["--headless", "--hide-scrollbars", "--disable-sync", *QUIET.split()]
    options.append("--host-resolver-rules=MAP * ~NOTFOUND")  # the page is a file, so nothing needs the network
    if os.geteuid() == 0:
        options.append("--no-sandbox")  # as root, it does not start without this
    options += [f"--user-data-dir={page.parent / 'browser'}", f"--window-size={width},{height}"]
    options += ["--default-background-color=00000000", f"--screenshot={HERE / name}"]
    subprocess.run([browser, *options, page.as_uri()], check=True, capture_output=True)
    # A palette makes the file a third of its size, and text on flat colours looks the same.
    subprocess.run(["pngquant", "--force", "--strip", "--nofs", "--output", HERE / name, HERE / name], check=True)
    print(f"{name}: {(HERE / name).stat().st_size // 1000} kB")


async def diffs_on_screen() -> str:
    app = Tui(open_project(None), 2, "runs")
    async with app.run_test(size=(140, 38)) as pilot:
        for key in ("d", None):
            while not any(pager.lines for pager in app.view.query(Pager)):
                await pilot.pause(0.1)
            await (pilot.press(key) if key else pilot.pause(0.5))
        app.workers.cancel_all()
        # The export would fetch its font.
        svg = re.sub(r"@font-face \{.*?\}", "", app.export_screenshot(title="syncmill tui"), flags=re.DOTALL)
        return svg.replace("Fira Code", "DejaVu Sans Mono")


def main() -> None:
    if not shutil.which("pngquant"):
        sys.exit("Install pngquant first.")
    with staged_sample() as project:
        # The gate is shown, so it must not name this machine's Python by its path.
        settings = Path(config_file())
        settings.write_text(settings.read_text().replace(f"{shlex.quote(sys.executable)} -B", "python3 -B"))
        page = project.parent / "page.html"
        subprocess.run([*OWN_COMMAND, "run", "-s", "compete", TASK], check=True, capture_output=True)
        subprocess.run([*OWN_COMMAND, "compare", "--html", page], check=True, capture_output=True)
        photograph(page, "compare.png", 1280, 1031)
        page.write_text(f'<meta charset="utf-8"><body style="margin: 0">{asyncio.run(diffs_on_screen())}', "utf-8")
        photograph(page, "tui.png", 1260, 714)


if __name__ == "__main__":
    main()
