// The data, and what the reader has chosen to see of it. Only the URL holds that choice.

const $ = (id) => document.getElementById(id);

function unpacked(id) {
  const text = atob($(id).textContent), bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).text();
}

const data = JSON.parse(await unpacked("data"));
const selects = [...document.querySelectorAll("select")];
const prefersDark = matchMedia("(prefers-color-scheme: dark)");

// Sets the menus as the URL says, and gives each one's value by its id.
function readState() {
  const asked = new URLSearchParams(location.hash.slice(1));
  const state = { hidden: new Set(asked.getAll("hide")) };
  for (const select of selects) {
    const usual = select.id === "cost" ? data.rankings[state.rank].cost : null;
    const values = [...select.options].map((option) => option.value);
    select.value = [asked.get(select.id), usual, values[0]].find((value) => values.includes(value));
    state[select.id] = select.value;
  }
  const isDark = state.theme === "dark" || (state.theme === "auto" && prefersDark.matches);
  return { ...state, at: $("point").selectedIndex, isDark };
}

// Each change is a step in the browser's history.
function go(changes) {
  const asked = new URLSearchParams(location.hash.slice(1));
  for (const [name, values] of Object.entries(changes)) {
    asked.delete(name);
    for (const value of [values].flat()) asked.append(name, value);
  }
  location.hash = asked;
}
