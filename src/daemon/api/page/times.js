// Unix seconds as the browser's local times.
'use strict';
/* exported clockOf, fieldTextOf, withLocalTimes */

// With its date, unless that is today's.
function clockOf(time) {
  const date = new Date(time * 1000);
  const isToday = date.toDateString() === new Date().toDateString();
  return isToday ? date.toLocaleTimeString() : date.toLocaleString();
}

function fieldTextOf(time) {
  const offset = new Date(time * 1000).getTimezoneOffset() * 60;
  return new Date((time - offset) * 1000).toISOString().slice(0, 19);
}

// The daemon's messages are written for scripts.
function withLocalTimes(message) {
  return message.trim().replace('\n', '. ').replace(/from (\d+) to (\d+), in Unix seconds/,
    (_, from, to) => `from ${clockOf(from)} to ${clockOf(to)}`);
}
