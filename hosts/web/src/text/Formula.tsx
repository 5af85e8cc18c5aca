import { useLayoutEffect, useRef, useState } from "react";
import type { MathToken } from "./math";
import { useLoaded } from "./onDemand";

const FILES = ["formulas.js", "formulas.css"];
const OPTIONS = {
  // A formula that asks for a link, an image or an attribute is refused whole, where KaTeX would drop that part.
  trust(): never {
    throw new Error("untrusted");
  },
  strict: false,
  // In ems.
  maxSize: 20,
};

/** It is shown as it was written until KaTeX has come, and if KaTeX cannot read it. */
export function Formula({ raw, text, display }: Omit<MathToken, "type">) {
  const render = useLoaded(FILES) && window.yuukiFormulas;
  const box = useRef<HTMLSpanElement>(null);
  const [drawn, setDrawn] = useState(false);
  useLayoutEffect(() => {
    if (!render || !box.current) return;
    try {
      render(text, box.current, { ...OPTIONS, displayMode: display });
      // The content policy ignores the `style` attribute with which KaTeX sizes an arrow.
      for (const svg of box.current.querySelectorAll<SVGElement>("svg[style]"))
        svg.style.width = svg.getAttribute("width") ?? "";
      setDrawn(true);
    } catch {
      setDrawn(false);
    }
  }, [render, text, display]);
  return (
    <span className={display ? "formula display" : "formula"}>
      <span ref={box} />
      {!drawn && raw.trim()}
    </span>
  );
}
