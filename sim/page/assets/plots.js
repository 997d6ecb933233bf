// Bars, dots and the roofline. page.hpp lists what their descriptions hold.

charts.bars = (root, spec) => {
  const {rows, column, describe} = dataOf(spec);
  const [category, value] = [column(spec.category), column(spec.value)];
  const frame = addPlotFrame(root);
  const fill = colouring(frame.legend, column(spec.colour), rows);
  if (spec.colour === spec.category) frame.legend.text("");
  const totals = d3.rollups(rows, (group) => d3.sum(group, value.of), category.of);
  const names = totals.map(([name]) => name);
  const bars = {fill, className: "hoverable"};
  const upright = () => ({
    height: 280,
    x: {
      type: "band",
      domain: names,
      ticks: ticksThatFit(names, frame.width()),
      label: titleOf(category),
      padding: 0.12,
    },
    y: axisOf(value, {nice: true, ticks: 5, tickFormat: formatTick}),
    marks: [Plot.barY(rows, {x: category.of, y: value.of, ...bars})],
  });
  const lying = (marginLeft) => ({
    height: 46 + names.length * 26,
    marginLeft,
    marginTop: 4,
    marginRight: 66,
    x: axisOf(value, {
      domain: spec.most && [0, spec.most],
      ticks: frame.width() / 120,
      tickFormat: formatTick,
    }),
    y: {type: "band", domain: names, padding: 0.25},
    marks: [
      labelAxisY(marginLeft),
      Plot.barX(rows, {y: category.of, x: value.of, ...bars}),
      Plot.text(totals, {
        y: ([name]) => name,
        x: ([, total]) => Math.max(total, 0),
        text: ([, total]) => formatValue(Number(total.toPrecision(3)), value.unit),
        textAnchor: "start",
        dx: 5,
      }),
    ],
  });
  return () =>
    frame.show(spec.upright ? upright() : lying(roomFor(names, frame.width())), rows, describe);
};

// The rows that no other matches on both axes and beats on one, from the best along x.
function frontOf(rows, x, y, placeOf) {
  const cost = (column, of) => (row) => (column.more_is_better ? -of(row) : of(row));
  const [across, upward] = [cost(x, placeOf), cost(y, y.of)];
  const front = [];
  for (const row of d3.sort(rows, across, upward)) {
    if (front.length === 0 || upward(row) < upward(front.at(-1))) front.push(row);
  }
  return front;
}

// Of labels that cover each other, the first stays.
function removeOverlapping(labels) {
  const kept = [];
  for (const label of labels.nodes()) {
    const box = label.getBoundingClientRect();
    const covers = ({left, right, top, bottom}) =>
      box.left < right && left < box.right && box.top < bottom && top < box.bottom;
    if (kept.some(covers)) label.remove();
    else kept.push(box);
  }
}

charts.scatter = (root, spec) => {
  const {rows: all, column, describe} = dataOf(spec);
  const frame = addPlotFrame(root);
  const menu = (label, keys) =>
    addChoice(frame.controls, label, keys.map(column), {
      nameOf: (one) => one.label,
      onChange: draw,
    });
  const [across, upward] = [menu("Across", spec.x), menu("Up", spec.y)];

  function draw() {
    const [x, y] = [across.value, upward.value];
    const input = x.magnitudes && inputAxisOf(x, frame.width());
    const place = {x: input?.place ?? x.of, y: y.of};
    const rows = all.filter((row) => Number.isFinite(place.x(row)) && Number.isFinite(y.of(row)));
    const fill = colouring(frame.legend, column(spec.colour), rows);
    const axes = {x: input?.axis ?? measureAxisOf(x, rows), y: measureAxisOf(y, rows)};
    const marks = [];
    const isLabelled = spec.labels && frame.width() > NARROW;
    if (spec.agreement) {
      const ends = [
        d3.min(rows, (row) => Math.min(x.of(row), y.of(row))) / 1.3,
        d3.max(rows, (row) => Math.max(x.of(row), y.of(row))) * 1.3,
      ];
      Object.assign(axes, {x: logAxisOf(x, ends), y: logAxisOf(y, ends)});
      const times = (factor) => (end) => end * factor;
      marks.push(
        Plot.areaY(ends, {
          x: times(1),
          y1: times(1 - spec.agreement),
          y2: times(1 + spec.agreement),
          fill: "var(--line)",
          clip: true,
        }),
        Plot.line(ends, {x: times(1), y: times(1), stroke: "var(--muted)", strokeWidth: 1}),
      );
    }
    if (spec.joined && column(spec.colour)) {
      const z = column(spec.colour).of;
      const line = {...place, z, stroke: fill, strokeWidth: 1, strokeOpacity: 0.5};
      marks.push(Plot.line(d3.sort(rows, place.x), line));
    }
    marks.push(
      Plot.dot(rows, {
        ...place,
        fill,
        r: rows.length > 500 ? 2.2 : 3.5,
        fillOpacity: spec.front ? 0.45 : 0.75,
      }),
    );
    if (spec.front) {
      const front = frontOf(rows, x, y, place.x);
      const ringed = spec.ringed ? rows.filter(column(spec.ringed).of) : front;
      marks.push(
        Plot.line(front, {...place, stroke: "var(--sync_wait)", curve: "step-after"}),
        Plot.dot(ringed, {...place, fill, stroke: "var(--sync_wait)", strokeWidth: 2, r: 5}),
      );
      if (isLabelled) {
        const text = (row) =>
          [
            column(spec.colour)?.of(row),
            ...spec.labels.map(column).map((one) => `${one.label} ${one.of(row)}`),
          ]
            .filter(Boolean)
            .join("; ");
        const beside = {textAnchor: "start", dx: 8, dy: -9, className: "labels"};
        marks.push(Plot.text(ringed, {...place, text, ...beside}));
      }
    }
    marks.push(pointerRing(rows, place.x, y.of));
    const room = isLabelled ? {height: 520, insetRight: 120, insetTop: 14} : {};
    const size = {height: Math.min(420, frame.width()), inset: 6, ...room};
    frame.show({...size, ...axes, marks}, rows, describe);
    removeOverlapping(root.selectAll(".labels text"));
  }
  return draw;
};

charts.spread = (root, spec) => {
  const {rows, column, describe} = dataOf(spec);
  const [category, value] = [column(spec.category), column(spec.value)];
  const frame = addPlotFrame(root);
  const fill = colouring(frame.legend, category, rows);
  frame.legend.text("");
  const names = levelsOf(category, rows);
  const line = (row) => names.indexOf(category.of(row));
  // The golden ratio scatters neighbours evenly, and the same way each time.
  const y = (row, index) => line(row) + 0.6 * (((index * 0.618) % 1) - 0.5);
  const means = d3.rollups(rows, (group) => d3.mean(group, value.of), line);
  return () => {
    const marginLeft = roomFor(names, frame.width());
    const marks = [
      labelAxisY(marginLeft, {ticks: d3.range(names.length), tickFormat: (index) => names[index]}),
      Plot.rect([0], {x1: -spec.band, x2: spec.band, fill: "var(--faint)"}),
      Plot.ruleX([0], {stroke: "var(--muted)"}),
      Plot.dot(rows, {x: value.of, y, fill, r: rows.length > 500 ? 2 : 3, fillOpacity: 0.65}),
      Plot.ruleX(means, {
        x: ([, mean]) => mean,
        y1: ([at]) => at - 0.4,
        y2: ([at]) => at + 0.4,
        strokeWidth: 2,
      }),
      pointerRing(rows, value.of, y),
    ];
    const height = 50 + names.length * Math.max(30, Math.min(90, 400 / names.length));
    const axes = {
      x: axisOf(value, {nice: true, ticks: frame.width() / 90}),
      y: {domain: [names.length - 0.5, -0.5]},
    };
    frame.show({height, marginLeft, marginTop: 8, ...axes, marks}, rows, describe);
  };
};

charts.roofline = (root, {peak, achieved, roofs}) => {
  const frame = addPlotFrame(root);
  const colours = ["var(--data_wait)", "var(--vector)"];
  roofs.forEach((roof, index) => (roof.colour = colours[index]));
  const ridge = (roof) => peak / roof.tb_per_s;
  const reach = (roof, intensity) => Math.min(peak, roof.tb_per_s * intensity);
  const points = roofs.filter((roof) => roof.intensity);
  const [least, most] = d3.extent([...roofs.map(ridge), ...points.map((roof) => roof.intensity)]);
  const span = [least / 8, most * 4];
  const lowest = Math.min(achieved / 2, ...roofs.map((roof) => reach(roof, span[0])));
  const describe = (roof) => [
    [`over ${roof.name} traffic`, formatValue(roof.intensity, "FLOP/B")],
    ["achieved", formatValue(achieved, "TFLOP/s")],
    ["the roof there", formatValue(reach(roof, roof.intensity), "TFLOP/s")],
  ];
  fillLegend(frame.legend, [
    ...roofs.map((roof) => [`${roof.name}, ${formatValue(roof.tb_per_s, "TB/s")}`, roof.colour]),
    [`compute, ${formatValue(peak, "TFLOP/s")}`, "var(--matrix)"],
  ]);
  const segment = (from, to, stroke) => Plot.line([from, to], {stroke, strokeWidth: 2.5});
  return () => {
    const marks = [
      roofs.map((roof) =>
        segment([span[0], reach(roof, span[0])], [ridge(roof), peak], roof.colour),
      ),
      segment([d3.min(roofs, ridge), peak], [span[1], peak], "var(--matrix)"),
      Plot.ruleX(points, {
        x: "intensity",
        y1: achieved,
        y2: (roof) => reach(roof, roof.intensity),
        stroke: "colour",
        strokeDasharray: "2 3",
      }),
      Plot.dot(points, {x: "intensity", y: achieved, fill: "colour", stroke: "var(--card)", r: 6}),
      pointerRing(points, "intensity", achieved),
    ];
    const x = logAxisOf({label: "useful work for each byte", unit: "FLOP/B"}, span);
    const y = logAxisOf({label: "throughput", unit: "TFLOP/s"}, [lowest, peak * 1.6]);
    frame.show({height: Math.min(480, frame.width() * 0.85), x, y, marks}, points, describe);
  };
};
