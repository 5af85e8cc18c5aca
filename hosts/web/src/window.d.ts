/** What a desktop shell, and each script that is loaded on demand, puts on `window`. */
interface Window {
  yuuki?: import("@yuuki/client").Bridge;
  yuukiHighlighter?: import("./text/highlighting").Highlighter;
  yuukiFormulas?: typeof import("katex").render;
}
