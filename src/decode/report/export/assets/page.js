// Each button shows its metric's flame graph.
const buttons = document.querySelectorAll(".metrics button");
for (const chosen of buttons) {
  chosen.onclick = () => {
    for (const button of buttons) {
      button.setAttribute("aria-pressed", button === chosen);
      document.getElementById(button.dataset.graph).hidden = button !== chosen;
    }
  };
}
