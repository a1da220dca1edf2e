"use strict";
// Filters the list of pairs, and shows it a part at a time.
const SHOWN_AT_FIRST = 50;
const SHOWN_BY_MORE = 200;

const search = document.getElementById("search");
const group = document.getElementById("group");
const kind = document.getElementById("kind");
const counter = document.getElementById("status");
const more = document.getElementById("more");
const pairs = Array.from(document.querySelectorAll("#pairs li"), (item) => ({
  item,
  text: item.textContent.toLowerCase(),
}));
let limit = SHOWN_AT_FIRST;

function allows(menu, value) {
  return menu.value === "" || menu.value === value;
}

function show() {
  const words = search.value.toLowerCase().split(/\s+/);
  let found = 0;
  for (const { item, text } of pairs) {
    const fits =
      allows(group, item.dataset.group) &&
      allows(kind, item.dataset.kind) &&
      words.every((word) => text.includes(word));
    if (fits) {
      found += 1;
    }
    item.hidden = !fits || found > limit;
  }
  counter.textContent = `Showing ${Math.min(found, limit)} of ${found} that fit`;
  more.hidden = found <= limit;
}

for (const control of [search, group, kind]) {
  control.addEventListener("input", () => {
    limit = SHOWN_AT_FIRST;
    show();
  });
}
more.addEventListener("click", () => {
  limit += SHOWN_BY_MORE;
  show();
});
show();
