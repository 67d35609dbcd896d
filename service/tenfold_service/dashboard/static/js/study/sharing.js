// The form for a study's description and tags, and for who may change it.

import { owns, pageData } from "../core/api.js";
import { h } from "../core/dom.js";
import { commaList } from "../core/format.js";
import { field } from "../parts/basics.js";
import { STUDY_FIELDS as LABELS } from "../parts/message.js";

const typed = ({ description, tags, editors, owner }) => ({
  description,
  tags: tags.join(", "),
  editors: editors.join(", "),
  owner,
});

export function sharingFields(study) {
  const values = typed(study);
  const input = (name, help, props) =>
    field(LABELS[name], h("input", { name, value: values[name], ...props }), help);
  const description = h("textarea", { name: "description", rows: 3, value: values.description });
  const loss = pageData.me.role === "admin" ? "" : " Add yourself as an editor to go on using it.";
  return [
    field(LABELS.description, description),
    input("tags", "With commas between them."),
    owns(study) && [
      input("editors", "Members who may run and change the study, but not delete or share it."),
      input("owner", `Another name gives the study away.${loss}`, { required: true }),
    ],
  ];
}

/** The fields in which a form differs from the study that it showed. Others' changes then stay. */
export function sharingChanges(form, study) {
  const before = typed(study);
  const read = { description: String, tags: commaList, editors: commaList, owner: (n) => n.trim() };
  const changed = [...form].filter(
    ([name, text]) => text.replaceAll("\r", "") !== before[name].replaceAll("\r", ""),
  );
  return Object.fromEntries(changed.map(([name, text]) => [name, read[name](text)]));
}
