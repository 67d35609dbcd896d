"""The pages that the server shows to people, and the offline report made of the same parts.

There is no build step. Jinja2 renders each page's frame, and a module in `static/js/pages` draws
the rest from the public API. plotly.js comes out of the `plotly` wheel. In `static/js`:

- Build an element with `h` from `core/dom.js`, which takes every string as text.
- Keep a reader's choice in the address with `view` from `core/view.js`, or `viewPicker` for a menu.
- Show the server's words with `message` or `formMessage` from `parts/message.js`, which name
  fields in place of flags.
- Show scores or labels together with `scoreFormat` from `core/format.js` and `shortenedApart` from
  `core/labels.js`, so that those that differ read differently.
- Put text in a chart with `escaped`, `escapedApart` or `lines` from `plot/style.js`.
"""
