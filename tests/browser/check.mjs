// @ts-check
// Opens reports in Chromium, prints each fault that it finds, and exits with 1 if there was one.
// Usage: node check.mjs REPORT...
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { pathToFileURL } from "node:url";

import { chromium } from "playwright-core";

const WIDTHS = [1280, 390];

/** @returns {string} */
function findChromium() {
  const folders = (process.env.PATH ?? "").split(delimiter);
  const names = ["chromium", "chromium-browser", "google-chrome"];
  const found = names.flatMap((name) => folders.map((folder) => join(folder, name))).find(existsSync);
  if (!found) throw new Error("chromium is not on PATH");
  return found;
}

/**
 * Runs in the page, with everything unfolded.
 * @returns {string[]}
 */
function inspect() {
  document.querySelectorAll("details").forEach((details) => (details.open = true));
  const faults = [];
  const width = document.documentElement.clientWidth;
  const quoted = (/** @type {Element} */ element) => JSON.stringify(element.textContent?.trim().slice(0, 50));
  const textBox = (/** @type {Element} */ element) => {
    const range = document.createRange();
    range.selectNodeContents(element);
    return range.getBoundingClientRect();
  };

  if ("ran" in window) faults.push("a script ran");
  for (const element of document.querySelectorAll("script, img, iframe, object, embed, form, a:not([href^='#'])")) {
    faults.push(`text became a <${element.localName}> element`);
  }
  if (document.documentElement.scrollWidth > width) faults.push("the page scrolls sideways");
  for (const element of document.querySelectorAll(".table, th, td, pre")) {
    if (element.scrollWidth > element.clientWidth + 1) faults.push(`${quoted(element)} overflows its box`);
  }
  const figures = document.querySelectorAll("figure");
  if (figures.length > 0 && !document.querySelector("figure .label")) faults.push("no chart label was found");
  for (const figure of figures) {
    const labels = [...figure.querySelectorAll(".label, .legend li")].filter((label) => label.textContent?.trim());
    const boxes = labels.map(textBox);
    boxes.forEach((a, index) => {
      const label = labels[index];
      if (a.left < 0 || a.right > width) faults.push(`${quoted(label)} is clipped`);
      if (parseFloat(getComputedStyle(label).fontSize) < 12) faults.push(`${quoted(label)} is too small`);
      boxes.slice(0, index).forEach((b, other) => {
        const overlaps = a.left < b.right && b.left < a.right && a.top + 1 < b.bottom && b.top + 1 < a.bottom;
        if (overlaps) faults.push(`${quoted(label)} overlaps ${quoted(labels[other])}`);
      });
    });
  }
  return faults;
}

/**
 * @param {import("playwright-core").Browser} browser
 * @param {string} url
 * @param {number} width
 * @returns {Promise<string[]>}
 */
async function check(browser, url, width) {
  /** @type {string[]} */
  const faults = [];
  // The wide page is read without its Content-Security-Policy, which would hide a failure to escape.
  const page = await browser.newPage({ viewport: { width, height: 800 }, bypassCSP: width === WIDTHS[0] });
  page.on("console", (message) => faults.push(`console: ${message.text()}`));
  page.on("pageerror", (error) => faults.push(`error: ${error.message}`));
  await page.route("**/*", (route) => {
    if (route.request().url() === url) return route.continue();
    faults.push(`outside request: ${route.request().url()}`);
    return route.abort();
  });
  await page.goto(url);
  if (width === WIDTHS[0]) {
    const scenarios = Math.max(1, await page.locator("article").count());
    const pdf = (await page.pdf({ format: "A4" })).toString("latin1");
    const pages = pdf.match(/\/Type \/Page\b/g)?.length ?? 0;
    if (pages === 0 || pages > 2 * scenarios + 2) faults.push(`it prints on ${pages} pages`);
  }
  faults.push(...(await page.evaluate(inspect)));
  await page.close();
  return faults;
}

const browser = await chromium.launch({ executablePath: findChromium(), args: ["--disable-gpu", "--disable-quic"] });
for (const report of process.argv.slice(2)) {
  for (const width of WIDTHS) {
    const faults = await check(browser, pathToFileURL(report).href, width);
    console.log(`${report} at ${width} px: ${faults.length > 0 ? [...new Set(faults)].join("\n  ") : "no faults"}`);
    if (faults.length > 0) process.exitCode = 1;
  }
}
await browser.close();
