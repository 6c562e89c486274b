"use strict";
// The page is complete without scripts. They only add the theme switch, copying and folding.
const page = document.documentElement;
page.classList.add("js");

const theme = document.querySelector(".theme");
theme.ariaPressed = matchMedia("(prefers-color-scheme: dark)").matches;
theme.addEventListener("click", () => {
  const dark = theme.ariaPressed !== "true";
  theme.ariaPressed = dark;
  page.classList.toggle("dark", dark);
  page.classList.toggle("light", !dark);
});

for (const button of document.querySelectorAll(".copy")) {
  button.addEventListener("click", async () => {
    const code = button.parentElement.querySelector("code");
    try {
      await navigator.clipboard.writeText(code.textContent);
      button.textContent = "Copied";
    } catch {
      // A page served over plain HTTP has no clipboard.
      getSelection().selectAllChildren(code);
      button.textContent = "Selected";
    }
  });
  button.addEventListener("blur", () => (button.textContent = "Copy"));
}

for (const button of document.querySelectorAll("[data-shows]")) {
  const rows = button.closest("table").querySelectorAll(`[data-fold="${button.dataset.shows}"]`);
  const show = (shown) => {
    button.ariaExpanded = shown;
    for (const row of rows) row.hidden = !shown;
  };
  show(false);
  button.addEventListener("click", () => show(button.ariaExpanded !== "true"));
}
