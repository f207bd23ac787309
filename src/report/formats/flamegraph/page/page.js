// Joins the parts of the page, and answers clicks and keys.
'use strict';
/* global ui, Profile, View, Choices, Controls, Graph, Tooltip, Panel, drawComparison */

const profile = new Profile(JSON.parse(ui.data.textContent));
const view = new View(profile);
const choices = new Choices({
  measure: '', thread: '', idle: profile.hasWork ? '' : '1', label: '', query: '', hide: '',
  invert: '', merge: '', zoom: '', search: '', tab: '', sort: '', method: '',
}, update);
const controls = new Controls(view, choices);
const graph = new Graph(view);
const tooltip = new Tooltip(view, graph);
const panel = profile.about.comparison ? null : new Panel(view, choices);

function update() {
  view.update(choices.values);
  controls.update();
  panel?.update();
  graph.update();
  const { zoom, invert, merge } = choices.values;
  if (view.isStale('scroll', zoom, invert, merge)) graph.reveal(view.focus);
  tooltip.update();
}

function zoomTo(box, also = {}) {
  choices.change({ zoom: view.tree.pathTo(box).join('.'), ...also });
  graph.elementOf(view.focus)?.focus({ preventScroll: true });
}

// Undoes the narrowest choice that is in force.
function stepOut() {
  const { tree, focus, chosen } = view;
  tooltip.pin(null);
  if (focus !== tree.root || tree.merged) choices.change({ zoom: '', merge: '' });
  else if (chosen.search || chosen.method) choices.change({ search: '', method: '' });
  else choices.change({ zoom: '', label: '', query: '' });
}

function onKey(event) {
  const { key, target } = event;
  const box = graph.boxOf(target);
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (key === 'Escape') stepOut();
  else if (target.matches('#search, select')) return;
  else if (key === '/') ui.search.select();
  else if (key === 'i' && panel) ui.invert.click();
  else if ((key === 'Enter' || key === ' ') && box) zoomTo(box);
  else if (key.startsWith('Arrow') && !target.closest('aside, #comparison')) {
    tooltip.pin(graph.move(target, key));
  } else return;
  event.preventDefault();
}

function listen() {
  // A finger cannot hover, so its first tap on a box describes it, and its second zooms.
  let isFirstTap = false;
  document.addEventListener('pointerdown', ({ pointerType, target }) => {
    isFirstTap = pointerType === 'touch' && tooltip.pinned !== target;
    if (!graph.boxOf(target)) tooltip.pin(null);
  });
  ui.graph.addEventListener('click', ({ target }) => {
    const box = graph.boxOf(target);
    if (box && isFirstTap) tooltip.pin(target);
    else if (box) zoomTo(box, { method: box.method ? view.keyOf(box.method) : '' });
  });
  ui.graph.addEventListener('keyup', ({ key, target }) => key === 'Tab' && tooltip.pin(target));
  document.addEventListener('keydown', onKey);
  window.addEventListener('message', ({ source, data }) => {
    if (choices.isHosted && source === window.parent && data.escape) stepOut();
  });
}

function main() {
  const { title, summary, comparison } = profile.about;
  document.title = comparison?.heading ?? `${title}: flame graph`;
  ui.title.textContent = title;
  ui.summary.textContent = summary;
  document.body.classList.toggle('hosted', choices.isHosted);
  if (comparison) {
    for (const part of document.querySelectorAll('.unless-compared')) part.remove();
    drawComparison(profile, (methods) => {
      const box = view.tree.widest(methods);
      if (box) zoomTo(box, { method: view.keyOf(box.method) });
      ui.pane.scrollIntoView({ block: 'nearest' });
    });
  }
  listen();
  choices.start();
}

main();
