// For bench/page. Gives each page's median times in ms, until the next frame has been painted.
'use strict';

const { pathToFileURL } = require('node:url');
const puppeteer = require('puppeteer-core');

const ROUNDS = 5;
const [, , executablePath, ...pages] = process.argv;

// Runs in the page.
async function measure() {
  const painted = () =>
    new Promise((resolve) => window.requestAnimationFrame(() => window.setTimeout(resolve)));
  const find = (selector) => document.querySelector(selector);
  const actions = {
    search: () => Object.assign(find('#search'), { value: 'step1' })
      .dispatchEvent(new window.Event('input')),
    zoom: () => find('.frame[style*="--depth: 4;"]').click(),
    reset: () => find('#reset').click(),
    invert: () => find('#invert').click(),
  };
  await painted();
  const times = { load: window.performance.now() };
  for (const [name, act] of Object.entries(actions)) {
    const start = window.performance.now();
    act();
    await painted();
    times[name] = window.performance.now() - start;
  }
  return { ...times, stacks: JSON.parse(find('#data').textContent).stacks.length / 3 };
}

async function main() {
  const defaultViewport = { width: 1500, height: 900 };
  const args = ['--no-sandbox'];
  const browser = await puppeteer.launch({ executablePath, args, defaultViewport });
  const results = pages.map(() => []);
  for (let round = 0; round < ROUNDS; round++) {
    for (const [index, path] of pages.entries()) {
      const page = await browser.newPage();
      await page.goto(pathToFileURL(path).href);
      results[index].push(await page.evaluate(measure));
      await page.close();
    }
  }
  await browser.close();
  for (const rounds of results) {
    const median = (key) => rounds.map((times) => times[key]).sort((a, b) => a - b)[ROUNDS >> 1];
    const figures = Object.keys(rounds[0]).map((key) => `${key} ${median(key).toFixed(0)}`);
    process.stdout.write(`${figures.join(', ')}\n`);
  }
}

main();
