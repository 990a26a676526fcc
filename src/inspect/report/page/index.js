// The part of a page's data that is read at once.

function once(make) {
  let value;
  return () => (value ??= make());
}

const block = (name) => document.getElementById(`${name}-data`).textContent;
const run = JSON.parse(block("index"));
const pictures = once(() => block("pictures").split("\n"));
