"use strict";
const STEP = 50;
const [search, group, kind, counter, more] = ["search", "group", "kind", "status", "more"].map((id) => document.getElementById(id));
const pairs = Array.from(document.querySelectorAll("#pairs li"), (item) => ({ item, text: item.textContent.toLowerCase() }));
let limit = STEP;

function show() {
  const words = search.value.toLowerCase().split(/\s+/);
  let found = 0;
  for (const { item, text } of pairs) {
    const fits =
      ["", item.dataset.group].includes(group.value) &&
      ["", item.dataset.kind].includes(kind.value) &&
      words.every((word) => text.includes(word));
    item.hidden = !fits || ++found > limit;
  }
  counter.textContent = `Showing ${Math.min(found, limit)} of ${found} that fit`;
  more.hidden = found <= limit;
}

for (const control of [search, group, kind]) {
  control.addEventListener("input", () => {
    limit = STEP;
    show();
  });
}
more.addEventListener("click", () => {
  limit += 4 * STEP;
  show();
});
show();
