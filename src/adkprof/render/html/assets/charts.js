// A chart is one tab stop. The arrow keys move inside it, and its readout follows.
function explore(chart, items, nameOf, neighbours) {
  const readout = chart.closest(".chart").querySelector(".readout");
  const hint = readout.textContent;
  const read = (item) => {
    if (!items.includes(item)) return readout.replaceChildren(hint);
    const name = document.createElement("b");
    name.textContent = nameOf(item);
    readout.replaceChildren(name, item.title);
  };
  const enter = (entry) => items.forEach((item) => (item.tabIndex = item === entry ? 0 : -1));
  enter(items[0]);
  for (const item of items) {
    item.addEventListener("pointerenter", () => read(item));
    item.addEventListener("focus", () => {
      enter(item);
      read(item);
    });
    item.addEventListener("keydown", (event) => {
      const moves = neighbours(item);
      if (!(event.key in moves) || event.altKey || event.ctrlKey || event.metaKey) return;
      event.preventDefault();
      moves[event.key]?.focus();
    });
  }
  chart.addEventListener("pointerleave", () => read(document.activeElement));
}

function along(row, item) {
  const at = row.indexOf(item);
  return { ArrowLeft: row[at - 1], ArrowRight: row[at + 1], Home: row[0], End: row.at(-1) };
}

for (const plot of document.querySelectorAll(".columns")) {
  const columns = [...plot.children];
  explore(plot, columns, (column) => column.ariaLabel, (column) => along(columns, column));
}

for (const flame of document.querySelectorAll(".flame")) {
  const frames = [...flame.querySelectorAll("button")];
  const parent = (frame) => frame.parentElement.parentElement.closest("li")?.firstElementChild;
  const depth = (frame) => (parent(frame) ? depth(parent(frame)) + 1 : 0);
  const inView = (frame) => !frame.closest(".aside");

  // The frame and those above it take the full width, and their siblings step aside.
  const zoom = (target) => {
    for (const frame of frames) {
      const item = frame.parentElement;
      const above = item.contains(target);
      item.classList.toggle("zoomed", above);
      item.classList.toggle("aside", !above && !target.parentElement.contains(item));
      frame.ariaCurrent = frame === target ? "true" : null;
    }
    target.focus();
  };

  explore(flame, frames, (frame) => frame.firstElementChild.textContent, (frame) => ({
    ...along(frames.filter((other) => inView(other) && depth(other) === depth(frame)), frame),
    ArrowUp: parent(frame),
    ArrowDown: [...frame.parentElement.querySelectorAll("button")].filter(inView)[1],
  }));
  for (const frame of frames) frame.addEventListener("click", () => zoom(frame));
  flame.addEventListener("keydown", (event) => event.key === "Escape" && zoom(frames[0]));
}
