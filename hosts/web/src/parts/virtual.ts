import { useVirtualizer, type VirtualizerOptions } from "@tanstack/react-virtual";
import { useRef } from "react";

type Options = Partial<VirtualizerOptions<HTMLDivElement, Element>>;

/** A list of which only the rows in sight are drawn. A row that is not measured has the typical height. */
export function useVirtualList(count: number, typicalPx: number, options?: Options) {
  const scroller = useRef<HTMLDivElement>(null);
  const getScrollElement = () => scroller.current;
  const list = useVirtualizer({ count, getScrollElement, estimateSize: () => typicalPx, overscan: 8, ...options });
  return { scroller, list };
}
