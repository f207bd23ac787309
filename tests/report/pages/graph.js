// The graph itself. The numbers of shop.html are in tests/profile/sample.h.
'use strict';

const assert = require('node:assert/strict');
const { test } = require('node:test');
const { session, eventually, texts, choose, isShown, onPhone } = require('../../support/browser');
const { open, frame, row, tooltip, click, assertWidth, search } = require('./page');

const MARKUP = '</script><script>document.title="run"</script><!--<img src=x>';

const press = (key) => session.page.keyboard.press(key);

test('boxes are as wide as their time, and calls from different lines are merged', async () => {
  await open('shop.html');
  assert.deepEqual(await row(0), ['all (740 ms)']);
  assert.deepEqual(await row(1), ['<main>', 'block in <main>']);
  await assertWidth('Shop#checkout', 160 / 740);
  await assertWidth('Kernel#sleep', 300 / 740);
  const colours = new Set();
  for (const name of ['<main>', 'Shop#total', 'Set#add', 'IO#read', 'deflate']) {
    const box = await frame(name);
    colours.add(await box.evaluate(({ style }) => style.getPropertyValue('--colour')));
  }
  assert.equal(colours.size, 4);
  assert.deepEqual(session.requests.filter((url) => !/^(file|about|data):/.test(url)), []);
});

test('hovering gives the time, the file and the hottest line', async () => {
  await (await frame('Shop#checkout')).hover();
  assert.deepEqual(await tooltip(), [
    'Shop#checkout', '160 ms, 21.6%; self 0 ms, 0.0%', '/srv/shop/shop.rb:7', 'application',
  ]);
});

test('a wait for the GVL is a box under the method, in wall time only', async () => {
  assert.equal((await search('waiting for GVL'))[0], 'Matched 30 ms, 4.1%');
  await choose('#measure', 'Waiting for the GVL');
  assert.deepEqual(await texts('.frame'), ['all (30 ms)', 'block in <main>', 'Set#add']);
});

test('a click zooms in, and Escape zooms out wherever the focus is', async () => {
  await open('shop.html');
  for (const control of ['.frame', '#search', '#measure']) {
    await (await frame('Shop#checkout')).click();
    await assertWidth('Shop#total', 100 / 160);
    assert.deepEqual(await texts('.above'), ['all (740 ms)', '<main>']);
    await session.page.focus(control);
    await press('Escape');
    await assertWidth('Shop#total', 100 / 740);
  }
});

test('faded boxes can be read in dark mode', async () => {
  await (await frame('Shop#checkout')).click();
  const pairs = await session.page.$$eval('.above', (boxes) => boxes.map((box) => {
    const canvas = document.createElement('canvas').getContext('2d', { willReadFrequently: true });
    const { color, backgroundColor, opacity } = window.getComputedStyle(box);
    return [Number(opacity), ...[color, backgroundColor].map((fillStyle) => {
      Object.assign(canvas, { fillStyle }).fillRect(0, 0, 1, 1);
      const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map((it) => (it / 255) ** 2.2);
      return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
    })];
  }));
  assert.equal(pairs.length, 2);
  for (const [opacity, ink, paper] of pairs) {
    assert.ok(opacity === 1 && ink / paper > 4.5, `${pairs}`);
  }
});

test('arrow keys move between boxes, and Enter zooms', async () => {
  await open('shop.html');
  const visited = [];
  for (const key of ['Down', 'Down', 'Down', 'Right', 'Right', 'Down', 'Up']) {
    await press(`Arrow${key}`);
    visited.push((await tooltip())[0]);
  }
  assert.deepEqual(visited, [
    'all (740 ms)', '<main>', 'Kernel#sleep', 'Odd#<=>; "é" \\ |<script>', 'Shop#checkout',
    'Shop#total', 'Shop#checkout',
  ]);
  await press('Enter');
  await assertWidth('Shop#checkout', 1);
});

test('one tap describes a box, and another zooms to it', async () => {
  await open('shop.html');
  await (await frame('Shop#checkout')).tap();
  await eventually(async () => assert.equal((await tooltip())[0], 'Shop#checkout'));
  await assertWidth('Shop#checkout', 160 / 740);
  await (await frame('Shop#checkout')).tap();
  await eventually(() => assertWidth('Shop#checkout', 1));
});

test('a search marks its matches, counts recursion once and tells of a bad pattern', async () => {
  await open('shop.html');
  assert.deepEqual(await search('WALK'), ['Matched 30 ms, 4.1%', Array(3).fill('#walk')]);
  assert.deepEqual(await search('set.rb'), ['Matched 80 ms, 10.8%', ['Set#add']]);
  assert.deepEqual(await search('/#(read|sleep)$/'), [
    'Matched 460 ms, 62.2%', ['Kernel#sleep', 'IO#read'],
  ]);
  assert.match((await search('/(/'))[0], /^Bad pattern: unterminated/i);
  assert.deepEqual(await search(''), ['', []]);
});

test('inverting puts self time first, with callers under it', async () => {
  await session.page.click('#invert');
  assert.deepEqual((await row(1)).slice(0, 5), [
    'Kernel#sleep', 'IO#read', 'Shop#total', 'Set#add', 'deflate',
  ]);
  await (await frame('deflate')).click();
  assert.deepEqual(await texts('.frame'), [
    'all (740 ms)', 'deflate', 'Zlib.deflate', 'Shop#checkout', '<main>',
  ]);
});

test('the measure, the thread and the kinds of frame can be chosen', async () => {
  await open('shop.html');
  await choose('#measure', 'CPU time');
  assert.deepEqual(await row(0), ['all (225 ms)']);
  await choose('#thread', 'Process 200');
  assert.deepEqual(await row(0), ['all (10 ms)']);
  await choose('#thread', 'main (2 threads)');
  assert.deepEqual(await row(0), ['all (200 ms)']);
  await choose('#thread', '100: worker');
  assert.deepEqual([await row(0), await row(2)], [['all (25 ms)'], ['Set#add']]);
  await click('#legend label', 'application');
  assert.deepEqual([await row(0), await row(1)], [['all (25 ms)'], ['Set#add']]);
  await choose('#measure', 'GC time');
  assert.ok(await isShown('#empty'));
});

test('choices outlast a reload, and Back undoes them one by one', async () => {
  await open('shop.html');
  await choose('#measure', 'CPU time');
  await choose('#thread', 'Process 100');
  await search('deflate');
  await (await frame('Shop#checkout')).click();
  await session.page.reload();
  await assertWidth('Shop#checkout', 1);
  assert.deepEqual(await row(0), ['all (215 ms)']);
  assert.deepEqual(await texts('#matched'), ['Matched 40 ms, 25.0%']);
  await session.page.evaluate(() => window.history.back());
  await eventually(() => assertWidth('Shop#checkout', 160 / 215));
  assert.deepEqual(await texts('.match'), ['Zlib.deflate', 'deflate']);
});

test('a thread, a file, a method and a title named like markup stay text', async () => {
  await open('markup.html');
  await (await frame(`method ${MARKUP}`)).click();
  assert.equal((await tooltip())[2], `/file ${MARKUP}:5`);
  assert.deepEqual(await texts('#name, #thread > :last-child'),
    [`thread ${MARKUP}`, `method ${MARKUP}`]);
  await click('#tabs button', 'Requests');
  await click('#list button', `label ${MARKUP}`);
  assert.equal(await session.page.title(), `title ${MARKUP}: flame graph`);
  assert.equal((await texts('script, img')).length, 2);
});

test('a recording with no samples says so', async () => {
  await open('empty.html');
  assert.ok(await isShown('#empty'));
});

test('a stack of 7,000 frames can be scrolled, and the tooltip follows', async () => {
  await open('deep.html');
  await (await frame('Deep#call3')).hover();
  await session.page.$eval('#pane', (pane) => pane.scrollTo(0, 6900 * 18));
  await eventually(async () => assert.equal((await tooltip())[0], 'Deep#call6903'));
});

test('it fits a phone', async () => {
  await open('shop.html');
  await onPhone(() => assertWidth('<main>', 500 / 740));
});
