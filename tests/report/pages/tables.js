// The tables beside the graph, and what the page opens on. flamegraph.c describes server.html.
'use strict';

const assert = require('node:assert/strict');
const { test } = require('node:test');
const { session, texts, choose } = require('../../support/browser');
const { open, frame, row, click, table, assertWidth, search } = require('./page');

const [, , slowestRule] = process.argv;

test('it opens without idle threads, which can be brought back', async () => {
  await open('server.html');
  assert.deepEqual(await row(0), ['all (400 ms)']);
  assert.deepEqual(await texts('#idleness'), ['Idle threads (1.60 s)']);
  await session.page.click('#idle');
  await assertWidth('Thread::Queue#pop', 1600 / 2000);
  await choose('#thread', 'pool * (2 threads)');
  assert.deepEqual(await row(0), ['all (2.00 s)']);
});

test('methods are listed by self time, and can be sorted', async () => {
  await open('server.html');
  assert.deepEqual((await table('#list')).slice(0, 2), [
    '160 ms 40.0% | 160 ms 40.0% | IO#wait_readable',
    '140 ms 35.0% | 140 ms 35.0% | Shop::Pricing::Rules::Discount#apply',
  ]);
  await click('#list th button', 'Total');
  assert.match((await table('#list'))[0], /^400 ms 100.0% \| 0 ms 0.0% \| Puma::/);
  await click('#list th button', 'Method');
  assert.match((await table('#list'))[0], /Array#each$/);
});

test('a method has its callers and callees from all its stacks', async () => {
  await click('#list button', 'Discount#apply');
  assert.deepEqual(await table('#callers'),
    ['100 ms 71.4% | Cart#show', '40 ms 28.6% | Order#create']);
  await session.page.click('#merge');
  assert.deepEqual(await row(0), ['all (140 ms)']);
  await click('#callers button', 'Order#create');
  assert.deepEqual(await table('#callees'), [
    '160 ms 80.0% | Db#exec', '40 ms 20.0% | Shop::Pricing::Rules::Discount#apply',
  ]);
  await open('shop.html');
  await click('#list button', 'Tree#walk');
  assert.deepEqual(await texts('#cost'), ['30 ms, 4.1%; self 30 ms, 4.1%']);
});

test('a narrow box keeps the name of its method', async () => {
  await open('server.html');
  assert.ok((await texts('.frame')).some((text) => /^(Discount)?#apply$/.test(text)));
});

test('hiding gems hides the C that they call, and keeps the zoom', async () => {
  await click('#legend label', 'gem');
  assert.deepEqual(await row(1), ['Cart#show', 'Order#create']);
  assert.deepEqual(await search('wait_readable'), ['Matched 0 ms, 0.0%', []]);
  await (await frame('Cart#show')).click();
  await assertWidth('Array#each', 1 / 2);
  await click('#legend label', 'gem');
  await assertWidth('Cart#show', 1);
  assert.equal((await texts('.above')).length, 3);
});

test('choosing a request or a query filters the graph', async () => {
  await open('server.html');
  await click('#tabs button', 'Requests');
  assert.deepEqual(await table('#list'), [
    '200 ms 50.0% | 2 | 100 ms | 100 ms | GET /cart',
    '200 ms 50.0% | 1 | 200 ms | 200 ms | POST /orders',
  ]);
  await click('#list button', 'POST /orders');
  await assertWidth('Order#create', 1);
  await click('#tabs button', 'Queries');
  assert.deepEqual(await table('#list'), ['160 ms 80.0% | 2 | 80 ms | 80 ms | SELECT ?']);
  await click('#list button', 'SELECT ?');
  assert.deepEqual(await row(0), ['all (160 ms)']);
  await click('#filters button', 'Query');
  assert.deepEqual(await row(0), ['all (200 ms)']);
});

test('one search finds the slowest of many small methods in a real program', async () => {
  await open('rules.html');
  await search('#check');
  const rows = await table('#list');
  assert.ok(rows.length > 20, `${rows}`);
  assert.ok(rows[0].endsWith(`| ${slowestRule}`), `${rows}`);
});
