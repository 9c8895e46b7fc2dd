"""A headless Chromium, and a page in it as its reader uses it."""

import contextlib
import json
import os
import shutil

import pytest

webdriver = pytest.importorskip("selenium.webdriver")

FLAGS = (
    "--headless",
    "--disable-background-networking",
    "--disable-dev-shm-usage",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--window-size=1100,760",
)


@contextlib.contextmanager
def chromium():
    """Given the driver's path, Selenium does not run its manager, which would download one."""
    program, driver = shutil.which("chromium") or shutil.which("chromium-browser"), shutil.which("chromedriver")
    if not (program and driver):
        pytest.skip("Chromium and its driver are not installed")
    options = webdriver.ChromeOptions()
    options.binary_location = program
    for flag in FLAGS:
        options.add_argument(flag)
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")  # Chromium does not start as root otherwise
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        yield browser


class Tab:
    def __init__(self, browser, path, framed=False):
        self.browser = browser
        browser.get(path.as_uri())
        if framed:
            browser.switch_to.frame(0)
        self.value("started")

    def value(self, expression, *arguments):
        """Of JavaScript, once what was due has been drawn."""
        frame = "await new Promise(requestAnimationFrame);"
        return self.browser.execute_script(f"{frame} {frame} return await ({expression})", *arguments)

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def texts(self, selector):
        return self.value("[...document.querySelectorAll(arguments[0])].map((one) => one.textContent)", selector)

    def drawn(self, glyph):
        """The columns that Bokeh has for one of the page's glyphs, such as `front.dots`."""
        return self.value(f"plot.renderers.find((one) => one.glyph == {glyph}.glyph).data_source.data")

    def place_of(self, id):
        """In the window, by Bokeh's own scales."""
        script = """((vertex, {frame}) => [frame.x_scale.compute(vertex.x) + byId("plot").getBoundingClientRect().left,
            frame.y_scale.compute(vertex.y)])(vertices.find(({id}) => id == arguments[0]), Bokeh.index[plot.id])"""
        return tuple(self.value(script, str(id)))

    def between(self, one, other):
        return tuple((a + b) / 2 for a, b in zip(self.place_of(one), self.place_of(other), strict=True))

    def hover(self, place):
        """Returns the texts of the tip."""
        self._point(lambda pointer: pointer.move_to_location(*place))
        return self.texts("#tip bdi")

    def click(self, place):
        self._point(lambda pointer: pointer.move_to_location(*place).click())

    def drag(self, start, end):
        self._point(lambda pointer: pointer.move_to_location(*start).pointer_down().move_to_location(*end).pointer_up())

    def scroll(self, place, amount):
        actions = webdriver.ActionChains(self.browser).w3c_actions
        actions.wheel_action.scroll(*map(round, place), delta_y=amount)
        actions.perform()

    def search(self, text):
        self.find("#search").clear()
        self.find("#search").send_keys(text)

    def _point(self, moves):
        actions = webdriver.ActionChains(self.browser, duration=0).w3c_actions
        moves(actions.pointer_action)
        actions.perform()


def complaints(browser):
    """What the console has shown, and the requests for anything but a page's own file, since the last call."""
    events = [json.loads(entry["message"])["message"] for entry in browser.get_log("performance")]
    urls = [event["params"]["request"]["url"] for event in events if event["method"] == "Network.requestWillBeSent"]
    requests = [url for url in urls if not url.startswith("data:") and not (url.startswith("file:") and ".html" in url)]
    return requests + [entry["message"] for entry in browser.get_log("browser") if entry["level"] != "INFO"]
