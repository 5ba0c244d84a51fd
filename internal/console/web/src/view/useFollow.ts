import { useLayoutEffect, useRef } from "preact/hooks";

const nearEnd = 32;

/** Keeps a scroller at its end while `following`, and reports when the reader leaves the end or returns to it. */
export function useFollow(following: boolean, moved: (atEnd: boolean) => void) {
  const scroller = useRef<HTMLDivElement>(null);
  const latest = useRef({ following, moved });
  latest.current = { following, moved };

  useLayoutEffect(() => {
    const box = scroller.current;
    if (!box?.firstElementChild) return;
    let top = box.scrollTop;
    let height = box.scrollHeight;
    const notice = () => {
      const atEnd = box.scrollHeight - box.scrollTop - box.clientHeight < nearEnd;
      // Content that shrinks also moves the scroller up.
      const wentUp = box.scrollTop < top - Math.max(0, height - box.scrollHeight);
      if (latest.current.following ? wentUp && !atEnd : atEnd && box.scrollTop > top) {
        latest.current.following = atEnd;
        latest.current.moved(atEnd);
      }
      top = box.scrollTop;
      height = box.scrollHeight;
    };
    const sizes = new ResizeObserver(() => {
      notice();
      if (latest.current.following) box.scrollTop = box.scrollHeight;
      top = box.scrollTop;
    });
    sizes.observe(box);
    sizes.observe(box.firstElementChild);
    box.addEventListener("scroll", notice);
    return () => {
      sizes.disconnect();
      box.removeEventListener("scroll", notice);
    };
  }, []);

  useLayoutEffect(() => {
    if (following) scroller.current?.scrollTo({ top: scroller.current.scrollHeight });
  }, [following]);
  return scroller;
}
