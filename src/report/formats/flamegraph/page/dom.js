// Finding and making elements. A string that is given as a child is text, and never markup.
'use strict';
/* exported ui, make */

const ui = Object.fromEntries([...document.querySelectorAll('[id]')].map((it) => [it.id, it]));

function make(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}
