import type { FileDiff } from "@yuuki/client";
import { Ban, CircleHelp, Square, SquareCheck } from "lucide-react";
import { type KeyboardEvent, useEffect, useId } from "react";
import { named, t } from "../labels";
import { useVirtualList } from "../parts/virtual";
import { Exact } from "../text/Exact";
import { Counts } from "./FileChange";

const ROW_HEIGHT = 36;
const STEPS: Record<string, number> = {
  ArrowDown: 1,
  ArrowUp: -1,
  PageDown: 10,
  PageUp: -10,
  End: Infinity,
  Home: -Infinity,
};

interface Props {
  files: FileDiff[];
  current: number;
  isTicked: (file: FileDiff) => boolean;
  onMove: (by: number) => void;
  onToggle: (file: FileDiff) => void;
}

/** One stop for Tab however many files there are: the arrows move in it, and Space ticks. */
export function FileList({ files, current, isTicked, onMove, onToggle }: Props) {
  const id = useId();
  const { scroller, list } = useVirtualList(files.length, ROW_HEIGHT);
  useEffect(() => list.scrollToIndex(current), [list, current]);
  useEffect(() => {
    // The list comes after the dialog has opened. Someone who is choosing a run keeps their place.
    if (document.activeElement?.matches("dialog > .stack")) scroller.current?.focus();
  }, [scroller]);
  function onKeyDown(event: KeyboardEvent) {
    const step = STEPS[event.key];
    if (step) onMove(step);
    else if (event.key === " ") onToggle(files[current] as FileDiff);
    else return;
    event.preventDefault();
  }
  return (
    <div
      ref={scroller}
      className="changed-files"
      role="listbox"
      aria-label={t.changedFiles}
      aria-activedescendant={`${id}-${current}`}
      tabIndex={0}
      onKeyDown={onKeyDown}
    >
      <div style={{ height: list.getTotalSize() }}>
        {list.getVirtualItems().map(({ index, start, size }) => {
          const file = files[index] as FileDiff;
          const nameAt = file.path.lastIndexOf("/", file.path.length - 2) + 1;
          const Box = file.conflict ? Ban : isTicked(file) ? SquareCheck : Square;
          return (
            // biome-ignore lint/a11y/useKeyWithClickEvents lint/a11y/useFocusableInteractive: the list takes the keys
            <div
              key={index}
              id={`${id}-${index}`}
              role="option"
              aria-selected={index === current}
              aria-checked={isTicked(file)}
              aria-posinset={index + 1}
              aria-setsize={files.length}
              title={file.path}
              style={{ top: start, height: size }}
              onClick={() => onMove(index - current)}
            >
              <span className="tick" aria-hidden onClick={() => onToggle(file)}>
                <Box />
              </span>
              <span className="clip grow">
                <bdi>
                  <Exact text={file.path.slice(nameAt)} />
                </bdi>{" "}
                <bdi className="faint">
                  <Exact text={file.path.slice(0, nameAt)} />
                </bdi>
              </span>
              {!file.certain && (
                <CircleHelp className="warn" role="img" aria-label={file.conflict ? t.conflict : t.uncertain} />
              )}
              <Counts {...file} />
              <span className={`tag ${file.status}`}>{named(t.fileStatus, file.status)}</span>
            </div>
          );
        })}
      </div>
    </div>
  );
}
