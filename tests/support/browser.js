// Starts the browser that BROWSER names, in dark mode and in Tokyo, for the tests of one script.
// Any error or unexpected message from a page fails the test that caused it.
'use strict';

const assert = require('node:assert/strict');
const { after, afterEach, before } = require('node:test');
const { setTimeout: pause } = require('node:timers/promises');
const puppeteer = require('puppeteer-core');

const PATIENCE = 30_000;
const WIDE = { width: 1500, height: 800 };

const session = { page: null, requests: [], expectedMessages: /^$/ };
const mishaps = [];
let browser;

before(async () => {
  const isFirefox = process.env.BROWSER.includes('firefox');
  browser = await puppeteer.launch({
    browser: isFirefox ? 'firefox' : 'chrome',
    executablePath: process.env.BROWSER,
    args: isFirefox ? [] : ['--no-sandbox', '--disable-features=IsolateSandboxedIframes'],
    extraPrefsFirefox: { 'ui.systemUsesDarkTheme': 1 },
    env: { ...process.env, TZ: 'Asia/Tokyo' },
    defaultViewport: WIDE,
    timeout: 3 * PATIENCE,
  });
  const page = (session.page = await browser.newPage());
  const dark = { name: 'prefers-color-scheme', value: 'dark' };
  if (!isFirefox) await page.emulateMediaFeatures([dark]);
  page.on('pageerror', (error) => mishaps.push(error.message));
  page.on('console', (it) => session.expectedMessages.test(it.text()) || mishaps.push(it.text()));
  page.on('request', (request) => session.requests.push(request.url()));
});
afterEach(() => assert.deepEqual(mishaps.splice(0), []));
after(() => browser.close());

// Tries until the check does not throw.
async function eventually(check) {
  for (const deadline = Date.now() + PATIENCE; Date.now() < deadline; await pause(30)) {
    try {
      return await check();
    } catch {
      // The last try, below, gives the reason.
    }
  }
  return check();
}

const texts = (selector, within = session.page) =>
  within.$$eval(selector, (elements) => elements.map((element) => element.textContent));

// The first element that has this text; or that has a part of it, with `partly`.
async function withText(selector, text, { within = session.page, partly = false } = {}) {
  const all = await texts(selector, within);
  const index = all.findIndex((own) => (partly ? own.includes(text) : own === text));
  assert.ok(index >= 0, `no ${selector} says ${text}, only ${all.slice(0, 40).join(', ')}`);
  const pick = (wanted, at) => document.querySelectorAll(wanted)[at];
  return within.evaluateHandle(pick, selector, index);
}

async function choose(selector, text, within = session.page) {
  const option = await withText(`${selector} option`, text, { within });
  await within.select(selector, await option.evaluate(({ value }) => value));
}

// As if it were pasted in.
function fill(selector, text, within = session.page) {
  return within.$eval(selector, (field, value) => {
    field.focus();
    Object.assign(field, { value }).dispatchEvent(new window.Event('input'));
  }, text);
}

const isShown = (selector, within = session.page) =>
  within.$eval(selector, (element) => element.checkVisibility());

// Puppeteer also turns the screen, which Firefox 140 cannot do. It is resized all the same.
const resize = (size) =>
  session.page
    .setViewport(size)
    .catch((error) => assert.match(error.message, /unknown command.*setScreenOrientation/));

// Runs a check in a window as wide as a phone, in which nothing may stick out sideways.
async function onPhone(check) {
  await resize({ width: 375, height: 667 });
  await eventually(async () => {
    assert.ok(await session.page.evaluate(() => document.documentElement.scrollWidth <= 375));
    await check();
  });
  await resize(WIDE);
}

module.exports = { session, eventually, texts, withText, choose, fill, isShown, onPhone };
