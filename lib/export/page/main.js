// The page: every change of the state draws every part, and each part skips what has not changed.
//
//   data -> costs -> frames -> scene <- state <-> the URL
//   scene -> controls, timeline, flame (paint), table, details (overview, calls, source)
import { drawControls } from "./controls.js";
import { drawDetails } from "./details.js";
import { byId } from "./dom.js";
import { drawFlame } from "./flame.js";
import { currentScene } from "./scene.js";
import { followState, state } from "./state.js";
import { drawTable } from "./table.js";
import { drawTimeline } from "./timeline.js";

const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

function drawPage() {
  const scene = currentScene();
  document.documentElement.dataset.theme = state.theme || (systemIsDark.matches ? "dark" : "light");
  drawControls(scene);
  drawTimeline(scene);
  drawFlame(scene);
  drawTable(scene);
  drawDetails(scene);
}

byId("plain").remove();
byId("page").hidden = false;
followState(drawPage);
systemIsDark.onchange = drawPage;
new ResizeObserver(() => {
  drawTimeline(currentScene());
  drawFlame();
}).observe(byId("flame"));
byId("flame").focus();
performance.mark("drawn");
