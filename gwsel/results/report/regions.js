// The address #locus-N opens that locus's plot. All but the scaling to pixels is decided in region_plots.py.
const dialog = document.getElementById("region");
const [frame, regions] = JSON.parse(document.getElementById("regions")?.textContent ?? "[null, []]");
const part = (selector) => dialog.querySelector(selector);
const pixel = (axis, place) => (frame[axis][0] + (place / frame.full) * (frame[axis][1] - frame[axis][0])).toFixed(1);

function fill(parent, tag, items) {
  parent.replaceChildren();
  for (const [text, attributes = {}] of items) {
    const child = parent.appendChild(document.createElementNS(parent.namespaceURI, tag));
    child.textContent = text;
    for (const [name, value] of Object.entries(attributes)) child.setAttribute(name, value);
  }
}

function drawAxes(region) {
  const [[left, right], [bottom]] = [frame.x, frame.y];
  part(".title").textContent = part("svg").ariaLabel = region.title;
  part(".across").textContent = region.across;
  part(".grid").setAttribute("d", region.y.map(([y]) => `M${left} ${pixel("y", y)}H${right}`).join(""));
  part(".ticks").setAttribute("d", region.x.map(([x]) => `M${pixel("x", x)} ${bottom}v4`).join(""));
  fill(part(".y"), "text", region.y.map(([y, text]) => [text, { x: left, y: pixel("y", y) }]));
  fill(part(".x"), "text", region.x.map(([x, text]) => [text, { x: pixel("x", x), y: bottom }]));
  fill(part(".labels"), "text", region.labels.map(([x, y, text]) => [text, { x: pixel("x", x), y: pixel("y", y) }]));
}

function drawMarks(points) {
  const rows = new Uint16Array(Uint8Array.from(atob(points), (byte) => byte.charCodeAt(0)).buffer);
  const places = frame.steps.map(() => []);
  for (let i = 0; i < rows.length; i += 3) places[rows[i]].push(pixel("x", rows[i + 1]), pixel("y", rows[i + 2]));
  frame.steps.forEach((step, mark) => {
    const values = places[mark].values();
    const course = step.repeat(places[mark].length / (step.split("%").length - 1));
    part(".marks").children[mark].setAttribute("d", course.replaceAll("%.1f", () => values.next().value).replace(/^L/, "M"));
  });
  // The legend ends with the credible sets, and names only those that the region has.
  for (let fromEnd = -frame.sets; fromEnd < 0; fromEnd++) {
    [...part(".legend").children].at(fromEnd).style.display = places.at(fromEnd).length ? "" : "none";
  }
}

function followAddress() {
  const index = regions.findIndex(([region]) => location.hash === `#locus-${region.locus}`);
  if (index < 0) return dialog?.close();
  const [region, points] = regions[index];
  drawAxes(region);
  drawMarks(points);
  fill(part("ol"), "li", region.sets.map((line) => [line]));
  part("section").hidden = !region.sets.length;
  part("[rel=prev]").href = `#locus-${regions.at(index - 1)[0].locus}`;
  part("[rel=next]").href = `#locus-${regions[(index + 1) % regions.length][0].locus}`;
  if (!dialog.open) dialog.showModal();
}

addEventListener("hashchange", followAddress);
dialog?.addEventListener("close", () => dialog.open || history.replaceState(null, "", location.href.split("#")[0]));
followAddress();
