// Reading a flame graph's page.
'use strict';

const assert = require('node:assert/strict');
const { pathToFileURL } = require('node:url');
const { session, texts, withText, fill } = require('../../support/browser');

async function open(name) {
  await session.page.goto('about:blank');
  await session.page.goto(pathToFileURL(name).href);
}

const frame = (name) => withText('.frame', name);
const row = (depth) => texts(`.frame[style*="--depth: ${depth};"]`);
const tooltip = () => texts('#tooltip:not([hidden]) > *');
const click = async (selector, text) => (await withText(selector, text, { partly: true })).click();

// The cells of each row, less the path under a name.
const table = (selector) => session.page.$$eval(`${selector} tbody tr`, (rows) =>
  rows.map(({ cells }) => [...cells].map(({ innerText }) => innerText.split('\n')[0]).join(' | ')));

async function assertWidth(name, share) {
  const whole = (await (await session.page.$('#graph')).boundingBox()).width;
  const { width } = await (await frame(name)).boundingBox();
  assert.ok(Math.abs(width - share * whole) < 1, `${width} of ${whole} is not ${share}`);
}

async function search(query) {
  await fill('#search', query);
  return [(await texts('#matched'))[0], await texts('.match')];
}

module.exports = { open, frame, row, tooltip, click, table, assertWidth, search };
