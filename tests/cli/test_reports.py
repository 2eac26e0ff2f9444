"""The reports of `uniflow hil` and `uniflow sweep`, as Chromium and an XML parser read them."""

import re
import shlex
import signal
import subprocess
from datetime import datetime, timedelta, timezone
from xml.etree import ElementTree

import pytest
from monitor import browser as chromium
from waiting import DEADLINE, until

BOTH = ["--html", "r.html", "--junit", "r.xml"]
HOSTILE = '<script>alert(1)</script> & "co"'
LONG = "wait_for_the_upstream_conveyor"
OVEN = f"""
name: oven
variables: {{ hot: false }}
sequences:
  job:
    tasks:
      rest: {{ steps: [{{ name: pause, delay: 1s }}] }}
      heat: {{ steps: [{{ name: warm_up, wait: vars.hot, timeout: 1s }}] }}
      bake: {{ steps: [{{ name: preheat, run: job.heat }}] }}
      burn: {{ steps: [{{ name: smoke, fail: '{HOSTILE}', code: burnt }}] }}
      hang: {{ steps: [{{ name: {LONG}, wait: vars.hot, timeout: never }}] }}
"""
TROUBLE = [
    "run: job.rest",
    "run: job.bake, outcome: failed",
    "run: job.burn, outcome: failed",
    "start: job.hang",
    "delay: 1s",
    "cancel: job",
    "await: job.hang, outcome: cancelled",
    "run: job.hang, within: 1s",
]

# The runs of letters that lie on two lines.
BROKEN_WORDS = """
const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), broken = [];
for (let node; (node = walker.nextNode()); ) {
  for (const word of node.data.matchAll(/[-\\w]*--\\w+|\\w+/g)) {
    const range = new Range();
    range.setStart(node, word.index);
    range.setEnd(node, word.index + word[0].length);
    const tops = new Set([...range.getClientRects()].map((box) => Math.round(box.top)));
    if (tops.size > 1) broken.push(word[0]);
  }
}
return broken;
"""

# The least contrast of any text with the first opaque background behind it.
CONTRAST = """
const parts = (colour) => colour.match(/[\\d.]+/g).map(Number);
const linear = (c) => (c <= 10 ? c / 3294 : ((c / 255 + 0.055) / 1.055) ** 2.4);
const light = ([r, g, b]) => 0.2126 * linear(r) + 0.7152 * linear(g) + 0.0722 * linear(b) + 0.05;
const behind = (element) => {
  const colour = parts(getComputedStyle(element).backgroundColor);
  return colour.length == 3 ? colour : behind(element.parentElement);
};
const hasText = (it) => [...it.childNodes].some((n) => n.nodeType == 3 && n.data.trim());
return Math.min(...[...document.body.querySelectorAll("*")].filter(hasText).map((element) => {
  const ratio = light(parts(getComputedStyle(element).color)) / light(behind(element));
  return Math.max(ratio, 1 / ratio);
}));
"""


@pytest.fixture(scope="module")
def browser():
    browser = chromium.start()
    yield browser
    browser.quit()


@pytest.fixture
def page(browser, folder):
    """Opens `r.html` anew, and gives the text of each element that a selector finds."""

    def texts(selector):
        browser.get((folder / "r.html").as_uri())
        script = "return [...document.querySelectorAll(arguments[0])].map((it) => it.textContent)"
        return browser.execute_script(script, selector)

    chromium.resize(browser, 1180, 820)
    return texts


@pytest.fixture
def scenario(folder):
    (folder / "oven.yaml").write_text(OVEN)

    def write(name, *steps, cell="oven.yaml", title=None):
        head = f"name: '{title}'\n" if title else ""
        lines = "".join(f"  - {{ {step} }}\n" for step in steps)
        (folder / name).write_text(f"{head}cell: {cell}\nsteps:\n{lines}")
        return name

    return write


@pytest.fixture
def press(folder, cells):
    (folder / "press.yaml").write_text((cells / "press.yaml").read_text())
    return "press.yaml"


@pytest.fixture
def careless(folder, cells):
    """A press that can wait for ever, and whose setup leaves a part on the cup."""
    text = (cells / "press.yaml").read_text().replace("timeout: 5s", "timeout: never")
    (folder / "careless.yaml").write_text(re.sub(r".*name: let_go.*\n", "", text))
    return "careless.yaml"


@pytest.fixture
def green(cli, scenario, page):
    """Reports of a run that passed."""
    cli("hil", scenario("good.yaml", "run: job.rest"), *BOTH)
    assert page("h1.good") == ["1 of 1 scenario passed"] and counts() == (1, 0, 0)


def suite():
    return ElementTree.parse("r.xml").find("testsuite")


def counts():
    return tuple(int(suite().get(key)) for key in ["tests", "failures", "errors"])


def properties(name):
    return [it.get("value") for it in suite().iter("property") if it.get("name") == name]


def replay(command):
    done = subprocess.run(["bash", "-c", command], capture_output=True, text=True, timeout=DEADLINE)
    assert done.returncode == 1, done.stderr
    return done.stdout


def assert_unfinished(page, cause):
    assert page("h1.bad")[0].startswith("The run did not finish")
    assert cause in page("#cause")[0]
    assert cause in ElementTree.tostring(suite(), "unicode") and counts()[2] > 0


def assert_fits_a_phone(browser, page):
    chromium.resize(browser, 360, 740)
    page("body")
    browser.execute_script("document.querySelectorAll('details').forEach((it) => it.open = true)")
    assert browser.execute_script("return document.documentElement.scrollWidth") == 360
    assert browser.execute_script(BROKEN_WORDS) == []


def test_a_failure_is_told_in_the_summary_the_junit_file_and_the_page(cli, folder, scenario, page):
    good = scenario("good.yaml", "run: job.rest")
    bad = scenario("bad.yaml", *TROUBLE, title=HOSTILE)
    out = cli("hil", good, bad, *BOTH, code=1).stdout
    assert "1 passed, 1 failed, 0 not run" in out and "vars.hot is false" in out

    assert counts() == (2, 1, 0) and properties("cell") == ["oven"]
    cases = suite().findall("testcase")
    assert [case.get("name") for case in cases] == ["good", HOSTILE]
    assert "it is still running" in cases[1].find("failure").get("message")
    began = datetime.strptime(suite().get("timestamp"), "%Y-%m-%dT%H:%M:%S%z")
    assert abs(datetime.now(timezone.utc) - began) < timedelta(minutes=5)

    assert page("h1") == ["1 of 2 scenarios failed"] and page(".entry h2") == [HOSTILE]
    assert page("#facts dd")[:2] == ["oven", f"{began:%Y-%m-%d %H:%M:%S} UTC"]
    assert not re.search(r"<script|<link|src=|https?:", (folder / "r.html").read_text())


def test_a_sweep_counts_cases_and_each_group_can_be_replayed(cli, folder, careless, page, browser):
    out = folder / "Bob's  $HOME"
    only = ["--only", "at shuttle.move_to.arrive #2 in the cycle"]
    swept = cli("sweep", careless, *only, "--out", out.name, *BOTH, code=1).stdout
    run = int(re.search(r"(\d+) cases at", swept)[1])
    failed = len(list(out.iterdir()))
    assert page("h1") == [f"{failed} of {run} cases failed"] and counts() == (run, failed, 0)
    totals = [f"{run} run", f"{run - failed} passed", f"{failed} failed", "0 not run"]
    assert page("#totals li") == totals
    assert page("#facts dd")[0] == properties("cell")[0] == "press"

    sizes = [int(text.split()[0]) for text in page(".often")]
    assert len(sizes) > 1 and sum(sizes) == failed and max(sizes) > 1
    assert len(page(".often details:not([open]) li .quiet")) == sum(min(n - 1, 50) for n in sizes)
    told = [failure.text for failure in suite().iter("failure")]
    groups = zip(sizes, page(".replay code"), page(".entry dd.bad"), told, strict=True)
    for size, command, seen, text in groups:
        assert seen in replay(command)
        assert command in text and text.count("also: ") == min(size - 1, 50)
    assert_fits_a_phone(browser, page)


def test_a_sweep_that_passed_says_what_it_did_not_try(cli, folder, press, page):
    guard = "guards: { gate: { open: io.outfeed_full && !io.estop_ok } }\n"
    (folder / press).write_text((folder / press).read_text() + guard)
    cli("sweep", press, "--sample", 3, *BOTH)
    assert page("h1.good") == ["3 of 3 cases passed"] and counts() == (3, 0, 0)
    assert page("#not-tried li") == properties("not tried")
    assert "gate" in page("#not-tried")[0]


def test_the_timeline_of_a_hung_cell_has_the_fault_in_spite_of_a_heartbeat(cli, careless, page):
    only = "stuck_sensor on io.outfeed_full (true) at ram.run.work"
    cli("sweep", careless, "--only", only, "--sample", 1, *BOTH, code=1)
    assert page(".bar.waiting") == ["await_room"] and "unload" in page(".bar.done")
    assert "bench: fault: stuck_sensor" in page(".entry")[0]


@pytest.mark.parametrize("name", ["it's a  $test.yaml", "-dash.yaml", "tab\t\x1b'.yaml"])
def test_a_scenarios_replay_has_its_mode_and_survives_the_shell(cli, scenario, page, name):
    cli("hil", "--wire", *BOTH, "--", scenario(name, "run: job.burn"), code=1)
    (command,) = page(".replay code")
    assert command in suite().find("testcase/failure").text
    assert ", wire)" in replay(command)


def test_a_replay_with_real_devices_names_them_and_warns(cli, folder, scenario, machine, page):
    (folder / "kept").mkdir()
    bad = scenario("bad.yaml", "expect: io.level > 999, within: 0s", cell="cell.yaml")
    options = ["--real", "io,x", "--state", "kept"]
    cli("hil", bad, *options, *BOTH, code=1)
    assert shlex.split(page(".replay code")[0]) == ["uniflow", "hil", *options, bad]
    assert page(".replay .bad") == ["This moves real devices."]


def test_a_failure_against_the_baseline_is_replayed_against_it(cli, folder, scenario, page):
    good = scenario("good.yaml", "run: job.rest")
    cli("hil", good, "--save-baseline", "times.json")
    (folder / "oven.yaml").write_text(OVEN.replace("delay: 1s", "delay: 2s"))
    cli("hil", good, "--baseline", "times.json", "--slack", 20, *BOTH, code=1)
    assert "20% slower" in replay(page(".replay code")[0])


@pytest.mark.parametrize(
    "words, cause",
    [
        ("hil typo.yaml", "did you mean `rest`"),
        ("hil --check typo.yaml", "did you mean `rest`"),
        ("hil good.yaml --baseline oven.yaml", "cannot read the baseline"),
        ("hil good.yaml --real nothing", "has no bus"),
        ("hil good.yaml --wrie", "unexpected argument"),
        ("sweep typo.yaml", "unknown"),
        ("sweep press.yaml --prepare missing.yaml", "missing.yaml"),
        ("sweep press.yaml --only nothing_at_all", "no case has that"),
        ("sweep press.yaml --sample 0", "invalid value"),
    ],
)
def test_bad_input_replaces_the_earlier_reports(cli, green, scenario, press, page, words, cause):
    scenario("typo.yaml", "run: job.rets")
    assert cause in cli(*words.split(), "--html", "r.html", "--junit=r.xml", code=2).stderr
    assert_unfinished(page, cause)


def test_replays_that_cannot_be_written_leave_the_findings_and_the_cause(cli, careless, page):
    only = ["--only", "stuck_sensor on io.outfeed_full (true) at ram.run.work", "--sample", 1]
    cli("sweep", careless, *only, "--out", careless, *BOTH, code=1)
    assert_unfinished(page, "cannot write careless.yaml")
    assert len(page(".entry")) == 1


def test_a_check_runs_nothing_and_says_so_but_help_leaves_the_reports(cli, green, page):
    cli("hil", "good.yaml", *BOTH, "--help")
    assert counts() == (1, 0, 0)
    cli("hil", "--check", "good.yaml", *BOTH)
    assert page("h1.bad") == ["1 of 1 scenario not run"] and counts() == (1, 0, 1)


ENDINGS = [(signal.SIGINT, "interrupted"), (signal.SIGKILL, "killed")]


@pytest.mark.parametrize("ending, cause", ENDINGS)
def test_a_signal_leaves_the_scenarios_that_had_ended(
    launch, folder, green, scenario, page, ending, cause
):
    slow = scenario("slow.yaml", "delay: 10min")
    process = launch("hil", "--wire", "good.yaml", slow, slow, *BOTH)
    until(lambda: "(wire, " in (folder / "r.html").read_text())
    process.send_signal(ending)
    process.wait(DEADLINE)
    assert_unfinished(page, cause)
    assert "1 passed" in page("#totals li") and counts()[0] == 3


@pytest.mark.parametrize("ending, cause", ENDINGS)
def test_a_sweep_that_is_cut_short_is_never_green(
    launch, folder, green, press, page, ending, cause
):
    process = launch("sweep", press, "--threads", 1, *BOTH)
    until(lambda: "<dd>press</dd>" in (folder / "r.html").read_text())
    process.send_signal(ending)
    process.wait(DEADLINE)
    assert_unfinished(page, cause)


@pytest.mark.parametrize(
    "words",
    [
        "hil good.yaml --html good.yaml",
        "hil good.yaml --html oven.yaml",
        "hil good.yaml --html link.yaml",
        "hil good.yaml --html ./times.json --save-baseline times.json",
        "hil good.yaml --html r.xml",
        "sweep press.yaml --html press.yaml",
        "sweep press.yaml --prepare empty.yaml --html empty.yaml",
        "hil --html good.yaml",
    ],
)
def test_no_other_file_is_overwritten_by_a_report(cli, folder, green, press, words):
    (folder / "link.yaml").symlink_to("oven.yaml")
    (folder / "empty.yaml").touch()

    def others():
        return {it: it.read_text() for it in folder.glob("*.*") if it.name != "r.xml"}

    before = others()
    cli(*words.split(), "--junit", "r.xml", code=2)
    assert others() == before and counts()[2] == 1


def test_a_pipe_gets_one_report(cli, scenario):
    out = cli("hil", scenario("good.yaml", "run: job.rest"), "--junit", "/dev/stdout").stdout
    assert out.count("<testsuites>") == 1 and 'errors="0"' in out


def test_troubled_steps_differ_by_more_than_colour(cli, scenario, page, browser):
    cli("hil", scenario("bad.yaml", *TROUBLE), *BOTH, code=1)
    steps = {
        "timed-out": ["warm_up"],
        "failed": ["preheat", "smoke"],
        "cancelled": [LONG],
        "waiting": [LONG],
    }
    signs = set()
    for fate, names in steps.items():
        assert page(f".bar.{fate}") == names
        (sign,) = page(f".legend .sign.{fate}")
        assert page(f".lane .sign.{fate}") == [sign] * len(names)
        signs.add(sign)
    assert len(signs) == len(steps) and "pause" in page(".bar.done")
    assert "job.heat.warm_up timed out after 1.000 s" in page(".troubled")[0]

    script = """const style = getComputedStyle(document.querySelector(arguments[0]));
        return style.backgroundImage + style.borderTopStyle"""
    looks = [browser.execute_script(script, f".bar.{fate}") for fate in [*steps, "done"]]
    assert len({re.sub(r"rgba?\(.*?\)", "", look) for look in looks}) == len(looks)


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_a_page_is_readable_on_a_phone(cli, scenario, page, browser, scheme):
    media = {"features": [{"name": "prefers-color-scheme", "value": scheme}]}
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia", media)
    title = "Uncharacteristically, loading_station.transfer_to_fixture.lower_slowly misbehaves"
    bad = scenario("bad.yaml", *TROUBLE, title=title)
    good, typo = scenario("good.yaml", "run: job.rest"), scenario("typo.yaml", "run: job.rets")
    for files, code in [([good, bad], 1), ([typo], 2)]:
        cli("hil", *files, *BOTH, code=code)
        assert_fits_a_phone(browser, page)
        assert browser.execute_script(CONTRAST) >= 4.5


def test_a_word_wider_than_a_phone_does_not_widen_the_page(cli, scenario, page, browser):
    cli("hil", scenario("w" * 200, *TROUBLE), *BOTH, code=1)
    chromium.resize(browser, 360, 740)
    assert page(".entry h2") == ["w" * 200]
    assert browser.execute_script("return document.documentElement.scrollWidth") == 360
