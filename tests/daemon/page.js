// Drives the daemon's page. The arguments are its address, its token, and the JSON of when one Ruby
// ran `burst`. Another, titled like markup, ran `aftermath` after that. The last argument is a time
// by which it had ended.
'use strict';

const assert = require('node:assert/strict');
const { test } = require('node:test');
const {
  session, eventually, texts, withText, choose, fill, isShown, onPhone,
} = require('../support/browser');

const [, , url, token, burstText, endedBy] = process.argv;
const burst = JSON.parse(burstText);
const BURST = 'Object#burst';
const AFTERMATH = 'Object#aftermath';

session.expectedMessages = /status of 40[14]/;

const graph = async () => (await session.page.$('#graph')).contentFrame();
const inTokyo = (time) => new Date((time + 9 * 3600) * 1000).toISOString().slice(0, 19);
const clickText = async (selector, text) =>
  (await withText(selector, text, { partly: true })).click();
const assertStatus = (pattern) =>
  eventually(async () => assert.match((await texts('#status'))[0], pattern));
const fieldTimes = () => session.page.$$eval('#from, #to', (fields) =>
  fields.map(({ value }) => Date.parse(`${value}+09:00`) / 1000));

// From the table, since a box may be too narrow for its name.
async function listed() {
  const rows = await texts('#list td button', await graph());
  return [BURST, AFTERMATH].filter((name) => rows.some((row) => row.startsWith(name)));
}

const assertShows = (...names) => eventually(async () => {
  assert.notDeepEqual(await texts('#status'), ['Loading…']);
  assert.deepEqual(await listed(), names);
});

async function typeTimes(from, to) {
  await fill('#from', inTokyo(from));
  await fill('#to', inTokyo(to));
  await session.page.click('#apply');
}

test('it asks for the token, and then shows all processes', async () => {
  await session.page.goto(url);
  await eventually(async () => assert.ok(await isShown('#token')));
  await fill('#token', 'wrong');
  await session.page.keyboard.press('Enter');
  await eventually(async () => assert.match((await texts('#refusal'))[0], /not this daemon/));
  await fill('#token', ` ${token} `);
  await session.page.keyboard.press('Enter');
  await assertShows(BURST, AFTERMATH);
  assert.equal((await texts('#processes tr')).length, 3);
  assert.deepEqual(await texts('img'), []);
});

test('a process can be picked, and one that has ended says so', async () => {
  await clickText('#processes td', '<img src=x> mark-');
  await assertShows(AFTERMATH);
  await assertStatus(/^Process \d+ ended at .*\d:\d\d:\d\d/);
  await clickText('#processes label', 'All 2');
  await assertShows(BURST, AFTERMATH);
});

test('a label can be picked, and one that matches nothing says so', async () => {
  assert.deepEqual(await texts('#labels option'), ['GET /burst']);
  const pick = async (label) => {
    await fill('#label', label);
    await session.page.keyboard.press('Enter');
  };
  await pick('GET /b*');
  await assertShows(BURST);
  await pick('POST *');
  await assertStatus(/^No label matches “POST \*”/);
  await pick('');
  await assertShows(BURST, AFTERMATH);
});

test('what is chosen in the graph outlasts Refresh and a reload, and Back undoes it', async () => {
  await choose('#measure', 'Wall time', await graph());
  await fill('#search', BURST, await graph());
  await (await graph()).$eval('.match', (box) => box.click());
  await eventually(async () => assert.match(await session.page.evaluate('location.hash'), /zoom/));
  for (const renew of [() => session.page.click('#refresh'), () => session.page.reload()]) {
    await renew();
    await assertShows(BURST);
    assert.notDeepEqual(await texts('.above', await graph()), []);
    assert.deepEqual(await texts('#measure :checked', await graph()), ['Wall time']);
    assert.match((await texts('#matched', await graph()))[0], /100.0%$/);
  }
  await session.page.evaluate(() => window.history.back());
  await eventually(async () => assert.deepEqual(await texts('.above', await graph()), []));
});

test('a token in the address is taken out of it, and no other address has one', async () => {
  assert.deepEqual(session.requests.filter((request) => request.includes(token)), []);
  await session.page.goto('about:blank');
  await session.page.goto(`${url}?token=${token}`);
  await assertShows(BURST, AFTERMATH);
  assert.equal(await session.page.evaluate('location.search'), '');
  assert.ok(!(await session.page.content()).includes(token));
});

test('dragging over the chart picks a time, and the menu takes it back', async () => {
  const link = await session.page.$eval('[data-format=rbsample]', ({ href }) => href);
  const [from, to] = ['from', 'to'].map((key) => Number(new URL(link).searchParams.get(key)));
  const { x, y, width } = await (await session.page.$('#chart')).boundingBox();
  const place = (time) => x + (width * (time - from)) / (to - from);
  await session.page.mouse.move(place(burst.to), y + 10);
  await session.page.mouse.down();
  await session.page.mouse.move(place(burst.from + 0.1), y + 10);
  await session.page.mouse.up();
  await assertShows(BURST);
  assert.deepEqual(await texts('#span :checked'), ['the time that I picked']);
  await choose('#span', 'all that is kept');
  await assertShows(BURST, AFTERMATH);
  assert.equal((await fieldTimes())[0], Math.floor(from));
});

test('a download has the recording', async () => {
  const file = session.page.evaluate(() => new Promise((resolve) => {
    window.URL.createObjectURL = (blob) => resolve(blob.slice(0, 8).text()) ?? '#';
    window.HTMLAnchorElement.prototype.click = () => {};
  }));
  await session.page.click('[data-format=rbsample]');
  assert.equal(await file, 'RBSAMPLE');
});

test('times are typed and told in the zone of the browser', async () => {
  await typeTimes(burst.from - 7200, burst.from - 3600);
  await assertStatus(/nothing is kept of that time\. The window runs from .*\d:\d\d:\d\d.* to /);
  await typeTimes(burst.from - 1, burst.to + 1);
  await assertStatus(/^$/);
  await eventually(async () => assert.ok((await listed()).includes(BURST)));
});

test('a process that ended before the time that is shown is offered', async () => {
  await choose('#span', 'the last hour');
  await assertShows(BURST, AFTERMATH);
  await clickText('#processes td', '<img src=x> mark-');
  await assertShows(AFTERMATH);
  await eventually(async () => assert.ok(Date.now() / 1000 > Number(endedBy) + 2));
  await typeTimes(Date.now() / 1000 - 1, Date.now() / 1000 + 60);
  await assertStatus(/^Process \d+ ended at .* has no samples in this time/);
  await clickText('#status button', 'last minute');
  await assertShows(AFTERMATH);
});

test('it fits a phone', () => onPhone(async () => {
  for (const selector of ['#apply', '#to', '#processes tr:last-child td:last-child', '#graph']) {
    const { x, width } = await (await session.page.$(selector)).boundingBox();
    assert.ok(x >= 0 && width > 30 && x + width <= 375, selector);
  }
}));
