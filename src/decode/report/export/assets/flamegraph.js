// Zoom and search for each flame graph of the document. Frames stand in it callers first.
for (const graph of document.querySelectorAll(".flamegraph")) {
  const LEAST_DRAWN_PERCENT = 0.03;
  const frames = Array.from(graph.querySelectorAll(".frame"), (element) => {
    const title = element.firstChild.textContent;
    const start = Number(element.dataset.start);
    return {
      element,
      title,
      name: title.slice(0, title.lastIndexOf(" (")),
      start,
      end: start + Number(element.dataset.value),
      y: Number(element.getAttribute("y")),
    };
  });
  const [root] = frames;
  const details = graph.querySelector(".details");
  const hint = details.textContent;
  const input = graph.querySelector("input");

  const zoom = (chosen) => {
    if (chosen.end === chosen.start) return;
    const scale = 100 / (chosen.end - chosen.start);
    for (const { element, start, end, y } of frames) {
      const left = Math.max(start, chosen.start);
      const width = (Math.min(end, chosen.end) - left) * scale;
      if (width < LEAST_DRAWN_PERCENT) {
        element.setAttribute("display", "none");
        continue;
      }
      element.removeAttribute("display");
      element.setAttribute("x", `${(left - chosen.start) * scale}%`);
      element.setAttribute("width", `${width}%`);
      element.classList.toggle("caller", y < chosen.y);
    }
  };

  // A name such as operator[] is often not a regular expression, or not the one that it looks like.
  const matcher = (text) => {
    const holds = (name) => name.toLowerCase().includes(text.toLowerCase());
    try {
      const pattern = new RegExp(text, "i");
      return (name) => holds(name) || pattern.test(name);
    } catch {
      return holds;
    }
  };

  const search = () => {
    const matches = matcher(input.value);
    let matched = 0;
    let countedUpTo = 0;
    for (const frame of frames) {
      const found = input.value !== "" && frame !== root && matches(frame.name);
      frame.element.classList.toggle("match", found);
      if (found && frame.start >= countedUpTo) {
        matched += frame.end - frame.start;
        countedUpTo = frame.end;
      }
    }
    const share = ((100 * matched) / (root.end || 1)).toFixed(1);
    graph.querySelector("output").textContent = input.value && `${share}% matches`;
  };

  for (const frame of frames) {
    frame.element.onclick = () => zoom(frame);
    frame.element.onmouseenter = () => (details.textContent = frame.title);
    frame.element.onmouseleave = () => (details.textContent = hint);
  }
  input.addEventListener("input", search);
  document.addEventListener("keydown", (event) => event.key === "Escape" && zoom(root));
}
