const paths = {
  steer: "M2 12h1.5c4 0 3-6.5 7-6.5H14M11.5 3 14 5.5 11.5 8",
  followup: "M2.5 4h11M2.5 8h11M2.5 12h5M11.5 10.5v3M10 12h3",
  inject: "M3 2.5h10v7l-4 4H3zM13 9.5H9v4M5.5 6h5",
  notify: "M3 11.5h10L11.5 9V6a3.5 3.5 0 0 0-7 0v3zM6.5 13.5h3",
  aside: "M6 6a2 2 0 1 1 3 1.7c-.7.4-1 .8-1 1.6M8 11.5h.01M8 1.5a6.5 6.5 0 1 0 0 13 6.5 6.5 0 0 0 0-13",
  stop: "M4 4h8v8H4z",
  pause: "M5.5 3.5v9M10.5 3.5v9",
  play: "M5 3.5v9L12.5 8z",
  plus: "M8 3v10M3 8h10",
  close: "m4 4 8 8M12 4l-8 8",
  up: "M8 13V3M4 7l4-4 4 4",
  down: "M8 3v10M4 9l4 4 4-4",
  menu: "M2.5 4h11M2.5 8h11M2.5 12h11",
  image: "M2.5 3h11v10h-11zM2.5 11l3.5-3.5 3 3 1.5-1.5 3 3M10.5 6h.01",
  compact: "M2.5 8h11M5.5 2.5 8 5l2.5-2.5M5.5 13.5 8 11l2.5 2.5",
  more: "M3 8h.5M7.75 8h.5M12.5 8h.5",
  copy: "M5.5 5.5h8v8h-8zM10.5 3.5v-1h-8v8h1",
  diff: "M8 2.5v7M4.5 6h7M4.5 13h7",
  retry: "M13 8a5 5 0 1 1-1.7-3.8M12 1.5v3H9",
  file: "M3.5 2h6l3 3v9h-9zM9.5 2v3h3",
  clock: "M8 4.5V8l2.5 1.5M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2",
  chevron: "m6 4 4 4-4 4",
};

export function Icon({ name }: { name: keyof typeof paths }) {
  return (
    <svg class="icon" viewBox="0 0 16 16" aria-hidden="true">
      <path d={paths[name]} />
    </svg>
  );
}
