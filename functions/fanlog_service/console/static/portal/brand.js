// The tenant's colour and icon. Any colour may be chosen, so each use takes the nearest shade that can be read.

const WHITE = [255, 255, 255];
const BLACK = [0, 0, 0];
// The least favourable background in each scheme: a surface under the colour's own tint.
const LIGHT = { background: [222, 222, 222], towards: BLACK };
const DARK = { background: [50, 52, 60], towards: WHITE };
// WCAG 2's ratios.
const TEXT_CONTRAST = 4.5;
const OUTLINE_CONTRAST = 3;

const DEFAULT_ICON = new URL("./icon.svg", import.meta.url);

export function applyBrand({ color, logoUrl }) {
  document.querySelector("link[rel=icon]").href = logoUrl ?? DEFAULT_ICON;
  if (!color) return;
  const rgb = color.match(/\w\w/g).map((pair) => parseInt(pair, 16));
  const shades = (ratio) => `light-dark(${shade(rgb, LIGHT, ratio)}, ${shade(rgb, DARK, ratio)})`;
  const { style } = document.documentElement;
  style.setProperty("--accent", shades(TEXT_CONTRAST));
  style.setProperty("--accent-outline", shades(OUTLINE_CONTRAST));
  style.setProperty("--solid-accent", color);
  style.setProperty("--on-accent", contrast(rgb, WHITE) >= TEXT_CONTRAST ? "#fff" : "#000");
}

function shade(rgb, { background, towards }, ratio) {
  for (let share = 0; ; share += 0.02) {
    const mixed = rgb.map((channel, index) => Math.round(channel + (towards[index] - channel) * share));
    if (contrast(mixed, background) >= ratio) return `rgb(${mixed.join(" ")})`;
  }
}

function contrast(...colours) {
  const [one, other] = colours.map((rgb) => luminance(rgb) + 0.05);
  return Math.max(one / other, other / one);
}

function luminance(rgb) {
  const linear = (value) => (value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4);
  const [red, green, blue] = rgb.map((channel) => linear(channel / 255));
  return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
}
