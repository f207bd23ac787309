// The daemon's page. The chart, the processes and the flame graph are all of one time, unless a
// part of the chart is picked. The graph runs in a frame that cannot see the token.
'use strict';
/* global ui, make, api, Refusal, Choices, Chart, listProcesses, fateOf */
/* global clockOf, fieldTextOf, withLocalTimes */

const LAST_MOMENTS = 60; // of a process that has ended, in seconds
const MOSTLY_WAITING = 5; // times the CPU time

// `from` and `to` are the picked time, and `graph` is what was chosen in the flame graph.
const choices =
  new Choices({ span: '900', from: '', to: '', pid: '', label: '', graph: '' }, update);
const chart = new Chart(pick);
const shown = { span: null, key: null, graph: null, range: null, loading: null };

function pick(from, to) {
  choices.change({ from: from.toFixed(3), to: to.toFixed(3) });
}

// As the daemon's routes take it.
function spanOf({ span }) {
  return span === 'all' ? { from: 0 } : { last: span };
}

async function overviewOf(parameters, signal) {
  return (await api.get(api.addressOf('processes', parameters), signal)).json();
}

// Of a process that has no samples in the time that is shown: the chosen one, or else the last.
async function describeAbsence(pid, signal) {
  const { processes } = await overviewOf({ from: 0, pid }, signal);
  const last = processes.sort((a, b) => b.to - a.to)[0];
  if (!last) return [pid ? `Nothing is kept of process ${pid}.` : 'No Ruby process has been seen.'];
  const offer = make('button', { type: 'button' }, 'Show its last minute');
  offer.addEventListener('click', () => choices.change({
    span: 'all',
    pid: `${last.pid}`,
    from: Math.max(last.from, last.to - LAST_MOMENTS).toFixed(3),
    to: last.to.toFixed(3),
  }));
  const fate = last.ended ? `${fateOf(last)} at` : 'was last seen at';
  const news = `Process ${last.pid} ${fate} ${clockOf(last.to)}, and has no samples in this time. `;
  return [news, offer];
}

// What to say above the graph, and what the graph is to measure if there is one to show.
async function examine({ processes }, wanted, signal) {
  const own = processes.filter(({ pid }) => !wanted.pid || `${pid}` === wanted.pid);
  if (own.length === 0) return { words: await describeAbsence(wanted.pid, signal) };
  if (wanted.label && (await overviewOf(wanted, signal)).processes.length === 0) {
    return { words: [`No label matches “${wanted.label}” in this time.`] };
  }
  const last = own.toSorted((a, b) => b.to - a.to)[0];
  const news = `Process ${last.pid} ${fateOf(last)} at ${clockOf(last.to)}. This is what is kept.`;
  const sum = (...keys) =>
    own.flatMap((it) => keys.map((key) => it[key] ?? 0)).reduce((a, b) => a + b);
  // A label is one kind of request, whose waits matter. So do those of a process that is stuck.
  const isWaiting = sum('io_ms', 'lock_ms', 'wait_ms') > MOSTLY_WAITING * sum('cpu_ms');
  return {
    words: own.every(({ ended }) => ended) ? [news] : [],
    measure: wanted.label || isWaiting ? 'wall' : 'cpu',
  };
}

function showRange(range) {
  shown.range = range;
  ui.from.value = fieldTextOf(range.from);
  ui.to.value = fieldTextOf(Math.ceil(range.to));
}

// A new element each time, since loading a frame again would add a step to the history.
function showGraph(page) {
  const frame = Object.assign(ui.graph.cloneNode(), { srcdoc: page, hidden: !page });
  ui.graph.replaceWith(frame);
  ui.graph = frame;
}

async function load(signal) {
  const { span, from, to, pid, label } = choices.values;
  const picked = from && to ? { from: Number(from), to: Number(to) } : null;
  if (picked) showRange(picked);
  if (shown.span !== span) chart.draw(await overviewOf(spanOf(choices.values), signal));
  shown.span = span;
  ui.entry.hidden = true;
  ui.overview.hidden = false;
  chart.select(picked);
  const overview = picked ? await overviewOf({ from, to }, signal) : chart.overview;
  showRange(picked ?? overview);
  listProcesses(overview, pid, (chosen) => choices.change({ pid: chosen }));

  const wanted = { from: shown.range.from.toFixed(3), to: shown.range.to.toFixed(3), pid, label };
  for (const link of ui.downloads.children) {
    link.href = api.addressOf('profile', { ...wanted, format: link.dataset.format });
  }
  const { words, measure } = await examine(overview, wanted, signal);
  const address = api.addressOf('profile', { ...wanted, format: 'flamegraph', measure });
  showGraph(measure ? await (await api.get(address, signal)).text() : '');
  ui.status.replaceChildren(...words);
}

function showFailure(error) {
  const needsToken = error instanceof Refusal && error.status === 401;
  ui.entry.hidden = !needsToken;
  ui.overview.hidden = needsToken;
  ui.refusal.textContent = api.token ? 'That is not this daemon’s token.' : '';
  if (needsToken) ui.token.select();
  const cause =
    error instanceof Refusal ? withLocalTimes(error.message) : 'the daemon does not answer';
  ui.status.textContent = `Cannot show this: ${cause}`;
}

// Only the latest loading gets to change the page.
function update() {
  const { graph, ...own } = choices.values;
  ui.span.value = own.from ? 'picked' : own.span;
  if (graph !== shown.graph) ui.graph.contentWindow?.postMessage({ choices: graph }, '*');
  shown.graph = graph;
  if (JSON.stringify(own) === shown.key) return;
  shown.key = JSON.stringify(own);
  ui.label.value = own.label;
  shown.loading?.abort();
  const { signal } = (shown.loading = new window.AbortController());
  ui.status.textContent = 'Loading…';
  load(signal).catch((error) => {
    if (signal.aborted) return;
    showFailure(error);
    showGraph('');
  });
}

function refresh() {
  shown.span = shown.key = null;
  update();
}

// The fields hold whole seconds, so the time stays as it is unless one was edited.
function apply(event) {
  event.preventDefault();
  const [from, to] = [ui.from, ui.to].map(({ value }) => new Date(value).getTime() / 1000);
  const isEdited = from !== Math.floor(shown.range?.from) || to !== Math.ceil(shown.range?.to);
  const range = isEdited ? { from: `${Math.min(from, to)}`, to: `${Math.max(from, to)}` } : {};
  choices.change({ ...range, label: ui.label.value });
}

// A link cannot send a header.
async function download(event) {
  const { href, download: name } = event.target;
  if (!href) return;
  event.preventDefault();
  try {
    const file = window.URL.createObjectURL(await (await api.get(href)).blob());
    make('a', { href: file, download: name }).click();
    window.setTimeout(() => window.URL.revokeObjectURL(file), 60_000);
  } catch (error) {
    showFailure(error);
  }
}

window.addEventListener('message', ({ source, data }) => {
  if (source !== ui.graph.contentWindow) return;
  if (data.ready) source.postMessage({ choices: choices.values.graph }, '*');
  else choices.change({ graph: (shown.graph = `${data.choices}`) }, Boolean(data.replaces));
});
document.addEventListener('keydown', ({ key }) => {
  if (key === 'Escape') ui.graph.contentWindow?.postMessage({ escape: true }, '*');
});
ui.entry.addEventListener('submit', (event) => {
  event.preventDefault();
  api.setToken(ui.token.value.trim());
  refresh();
});
ui.controls.addEventListener('submit', apply);
ui.span.addEventListener('change', () => {
  shown.span = null;
  choices.change({ span: ui.span.value, from: '', to: '' });
});
ui.refresh.addEventListener('click', refresh);
ui.downloads.addEventListener('click', download);
api.findToken();
choices.start();
