// The page of a comparison, in which Shop#slow went from 100 ms to 130 and Shop#quick to 50.
'use strict';

const assert = require('node:assert/strict');
const { readFileSync } = require('node:fs');
const { test } = require('node:test');
const { texts, onPhone } = require('../../support/browser');
const { open, frame, tooltip, click, table, assertWidth, search } = require('./page');

test('a comparison starts with all that its text says', async () => {
  await open('change.html');
  assert.match((await texts('h1'))[0],
    /^Regression: Shop#slow takes 1[23]\d ms, up from (9\d|10\d) ms/);
  const words = (text) => text.replaceAll('|', ' ').trim().split(/\s+/).join(' ');
  const shown = words([
    ...await texts('h1, #comparison p:first-child, #comparison th'), ...await table('#comparison'),
  ].join(' '));
  assert.ok(words(readFileSync('change.txt', 'utf8')).startsWith(shown), shown);
  assert.match(shown, /20 base and 20 new runs.*\(total\).*SLOWER Shop#slow.*faster Shop#quick/);
});

test('its search is of names and files, not of times', async () => {
  assert.deepEqual(await search('ms'), ['Matched 0 ms, 0.0%', []]);
  assert.match((await search('shop.rb'))[0], /100.0%$/);
});

test('its rows lead to their boxes', async () => {
  await click('#comparison button', 'Shop#slow');
  await assertWidth('Shop#slow', 1);
  await (await frame('Shop#slow')).hover();
  assert.match((await tooltip()).join('\n'),
    /\nwas (9\d|10\d) ms \(\+[23]\d\.\d%\)\n\/pull\/shop.rb:14\n/);
  await onPhone(() => assertWidth('Shop#slow', 1));
});
