// A classifier's ROC, precision-recall and calibration plots.

import { plural } from "../core/format.js";
import { card } from "../parts/basics.js";
import { chart } from "../plot/chart.js";
import { valueTexts } from "../plot/dimension.js";
import { color, escapedApart, lines, series, titled } from "../plot/style.js";

const UNIT = { range: [-0.02, 1.02] };

export function classCharts(found) {
  if (!found.curves.length) {
    return found.captions.curves && card({ title: "ROC curve", about: found.captions.curves });
  }
  const labels = valueTexts(found.curves.map(({ position }) => found.classes[position].label));
  const name = (curves) => escapedApart(labels, 20)[found.curves.indexOf(curves)];
  const plot = (title, about, traces, x, y) => {
    const axes = { xaxis: { title: titled(x), ...UNIT }, yaxis: { title: titled(y), ...UNIT } };
    const figure = () => ({
      data: traces(found.curves, name),
      layout: { ...axes, showlegend: true },
    });
    const inputs = [JSON.stringify(found.curves)];
    return card({ title, about }, chart({ key: title, label: title, inputs, figure }));
  };
  const chance = "A dashed line is what guessing would give.";
  const honest = "Rows in bins by their probability. On the dashed line, probabilities come true.";
  return [
    plot("ROC curve", `${found.captions.curves} ${chance}`, roc, "false positive rate", "recall"),
    plot("Precision and recall", chance, precisionRecall, "recall", "precision"),
    found.curves[0].calibration.length > 0 &&
      plot("Calibration", honest, calibration, "predicted probability", "observed share"),
  ];
}

const evenly = (values) => values.map((_, at) => at / (values.length - 1));

function guide(y, shade = color("faint")) {
  const line = { color: shade, dash: "dash", width: 1 };
  return {
    type: "scatter",
    mode: "lines",
    x: [0, 1],
    y,
    line,
    showlegend: false,
    hoverinfo: "skip",
  };
}

function curve(name, y, index) {
  const line = { color: series(index).color };
  return { type: "scatter", mode: "lines", name, x: evenly(y), y, line, hoverinfo: "x+y" };
}

function roc(all, name) {
  const trace = (each, index) =>
    curve(`${name(each)}: AUC ${each.auc.toFixed(3)}`, each.true_positive_rates, index);
  return [guide([0, 1]), ...all.map(trace)];
}

function precisionRecall(all, name) {
  return all.flatMap((each, index) => [
    guide([each.share, each.share], series(index).color),
    curve(`${name(each)}: average ${each.average_precision.toFixed(3)}`, each.precisions, index),
  ]);
}

function calibration(all, name) {
  const said = (bin) => [
    plural(bin.rows, "row"),
    `predicted: ${bin.predicted.toFixed(3)}`,
    `observed: ${bin.observed.toFixed(3)}`,
  ];
  const trace = (each, index) => ({
    type: "scatter",
    mode: "lines+markers",
    name: name(each),
    x: each.calibration.map((bin) => bin.predicted),
    y: each.calibration.map((bin) => bin.observed),
    line: { color: series(index).color },
    marker: series(index),
    hovertext: each.calibration.map((bin) => lines(said(bin))),
    hoverinfo: "text",
  });
  return [guide([0, 1]), ...all.map(trace)];
}
