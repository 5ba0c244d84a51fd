import { useLayoutEffect, useRef } from "preact/hooks";

const nearEnd = 32;

const atEnd = (box: Element) => box.scrollHeight - box.scrollTop - box.clientHeight < nearEnd;

/** Keeps a scroller at its end while `following`, and reports when the reader leaves the end or returns to it. */
export function useFollow(following: boolean, moved: (toEnd: boolean) => void) {
  const scroller = useRef<HTMLDivElement>(null);
  const top = useRef(0);
  const latest = useRef({ following, moved });
  const wasFollowing = latest.current.following;
  latest.current = { following, moved };

  // A render can shrink the content for a moment, which moves the scroller as a reader would.
  // Only a move from before the render is the reader's.
  const before = scroller.current;
  const readerLeft = wasFollowing && before && before.scrollTop < top.current && !atEnd(before);
  useLayoutEffect(() => {
    const box = scroller.current;
    if (!box || !following || readerLeft) return;
    box.scrollTop = box.scrollHeight;
    top.current = box.scrollTop;
  });

  useLayoutEffect(() => {
    const box = scroller.current;
    if (!box?.firstElementChild) return;
    const notice = () => {
      const now = latest.current;
      const left = box.scrollTop < top.current && !atEnd(box);
      const returned = box.scrollTop > top.current && atEnd(box);
      top.current = box.scrollTop;
      if (now.following ? !left : !returned) return;
      now.following = returned;
      now.moved(returned);
    };
    const sizes = new ResizeObserver(() => {
      notice();
      if (latest.current.following) box.scrollTop = box.scrollHeight;
      top.current = box.scrollTop;
    });
    sizes.observe(box);
    sizes.observe(box.firstElementChild);
    box.addEventListener("scroll", notice);
    return () => {
      sizes.disconnect();
      box.removeEventListener("scroll", notice);
    };
  }, []);
  return scroller;
}
