import type { VirtualItem } from "@tanstack/react-virtual";
import { type KeyboardEvent, useCallback, useLayoutEffect, useRef, useState } from "react";
import { useVirtualList } from "../parts/virtual";

const NEAR_END_PX = 24;
const TYPICAL_ROW_PX = 64;
const UPWARD_KEYS = ["ArrowUp", "PageUp", "Home"];
export const JUMP_EVENT = "yuuki-jump";

/** Where the reader was in each transcript that they left while scrolled up. */
const places = new Map<string, { offset: number; sizes: VirtualItem[] }>();

const distanceFromEnd = (box: HTMLElement) => box.scrollHeight - box.scrollTop - box.clientHeight;
const atEnd = (box: HTMLElement) => distanceFromEnd(box) <= 2;
const placeOf = (box: HTMLElement) => ({ top: box.scrollTop, size: `${box.clientHeight} of ${box.scrollHeight}` });

/** A virtual list that follows its end until the reader scrolls up, and then keeps what they read still. */
export function useScrolling(name: string, rows: string[]) {
  const [left] = useState(() => places.get(name));
  const [following, showFollowing] = useState(!left);
  const now = useRef({ following, top: 0, size: "" });
  const { scroller, list } = useVirtualList(rows.length, TYPICAL_ROW_PX, {
    getItemKey: useCallback((index: number) => rows[index] ?? index, [rows]),
    anchorTo: "end",
    // Following is done here, by what the reader did. The list would go by distance alone.
    scrollEndThreshold: -1,
    paddingStart: 28,
    paddingEnd: 12,
    initialOffset: left?.offset,
    initialMeasurementsCache: left?.sizes,
  });

  const follow = useCallback((value: boolean) => {
    now.current.following = value;
    showFollowing(value);
  }, []);
  const stick = useCallback(() => {
    const box = scroller.current;
    if (!box) return;
    if (now.current.following) box.scrollTop = box.scrollHeight;
    // Fewer rows or more room can bring the end in sight without any scrolling.
    else if (atEnd(box)) follow(true);
    else return;
    Object.assign(now.current, placeOf(box));
  }, [scroller, follow]);
  const jump = useCallback(() => {
    follow(true);
    stick();
  }, [follow, stick]);

  function onScroll() {
    const box = scroller.current as HTMLElement;
    const movedUp = box.scrollTop < now.current.top;
    const resized = placeOf(box).size !== now.current.size;
    Object.assign(now.current, placeOf(box));
    // The browser also moves the box up when a card or a row goes, and by now another may have come.
    if (resized && now.current.following) stick();
    else if (movedUp && !atEnd(box)) follow(false);
    else if (!movedUp && distanceFromEnd(box) < NEAR_END_PX) follow(true);
  }

  /** While output streams, the next line could undo a small move before it is noticed. */
  function onWheel({ deltaY }: { deltaY: number }) {
    if (deltaY < 0) letGo();
  }

  function onKeyDown(event: KeyboardEvent) {
    if (UPWARD_KEYS.includes(event.key)) letGo();
    if (event.key !== "Home" && event.key !== "End") return;
    // The browser would glide there, and stop short at the first row whose height turns out different.
    event.preventDefault();
    if (event.key === "End") jump();
    else scroller.current?.scrollTo(0, 0);
  }

  /** What the reader unfolds must not be pushed out of sight. */
  function onClick({ target }: { target: EventTarget }) {
    if ((target as Element).closest(".fold")) letGo();
  }

  /** Stops following, unless the end turns out to be still in sight. */
  function letGo() {
    now.current.following = false;
    setTimeout(() => scroller.current && follow(atEnd(scroller.current)), 150);
  }

  // Only when the height changes: any other render would undo a move whose scroll event is still on its way.
  const height = list.getTotalSize();
  useLayoutEffect(() => void (height && stick()), [height, stick]);

  useLayoutEffect(() => {
    const observer = new ResizeObserver(stick);
    observer.observe(scroller.current as HTMLElement);
    addEventListener(JUMP_EVENT, jump);
    return () => {
      observer.disconnect();
      removeEventListener(JUMP_EVENT, jump);
      if (now.current.following) places.delete(name);
      else places.set(name, { offset: now.current.top, sizes: list.takeSnapshot() });
    };
  }, [name, scroller, list, stick, jump]);

  const handlers = { onScroll, onWheel, onKeyDown, onClick, onTouchMove: letGo };
  return { scroller, list, following, jump, height, handlers };
}
