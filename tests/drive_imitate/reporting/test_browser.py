"""The report in headless Chromium, in a network with nothing else."""

import json
import re
import subprocess

import pytest

from tests.support import OWN_NETWORK

pytestmark = pytest.mark.extras

PROBE = """<script>
addEventListener("load", () => {
  const sizes = (kind, size) => [...document.querySelectorAll(kind)].map(size);
  document.title = JSON.stringify({
    pictures: sizes("img", each => each.naturalWidth),
    clips: sizes("video", each => [each.videoWidth, Math.round(each.duration)]),
    fetched: performance.getEntriesByType("resource").length,
    overflow: document.documentElement.scrollWidth > innerWidth,
  });
});
</script>"""


def test_every_picture_and_clip_of_the_report_decodes(trained, tmp_path):
    (page := tmp_path / "report.html").write_text((trained.folder / "report.html").read_text() + PROBE)
    flags = "--headless --no-sandbox --disable-background-networking --window-size=700,900 --dump-dom"
    command = [*OWN_NETWORK, "chromium", *flags.split(), f"--user-data-dir={tmp_path}/profile", page.as_uri()]
    document = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    seen = json.loads(re.search("<title>(.*?)</title>", document)[1])
    assert seen == {"pictures": [1100] * 3, "clips": [[200, 6]] * 2, "fetched": 0, "overflow": False}
