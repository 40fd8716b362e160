"""What the tests of HTML pages share."""

MARKUP = """'"></title></td></script><img src=x onerror="window.ran=1"><script>window.ran=1</script>{{ 7*7 }}&amp;"""

# The lowest WCAG contrast ratio of any visible text against what is behind it.
LEAST_CONTRAST = """() => {
  const light = (colour) => colour.match(/[\\d.]+/g).slice(0, 3).map((n) => n / 255)
    .map((n) => (n <= 0.04045 ? n / 12.92 : ((n + 0.055) / 1.055) ** 2.4))
    .reduce((sum, n, index) => sum + n * [0.2126, 0.7152, 0.0722][index], 0.05);
  const behind = (element) => {
    const colour = getComputedStyle(element).backgroundColor;
    return colour === "rgba(0, 0, 0, 0)" ? behind(element.parentElement) : colour;
  };
  return Math.min(...[...document.body.querySelectorAll("*")]
    .filter((each) => each.checkVisibility() && [...each.childNodes].some((node) => node.nodeValue?.trim()))
    .map((each) => light(getComputedStyle(each).color) / light(behind(each)))
    .map((ratio) => Math.max(ratio, 1 / ratio)));
}"""


def visible(page, section="findings"):
    return page.locator(f"#{section} tbody tr:visible")
