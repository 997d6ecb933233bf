# Draws predicted against measured time as SVG. `rows` names the CSV of `tilesim compare --rows`.
set terminal svg size 900,420 font "sans-serif,13" background "white" noenhanced
set datafile separator comma
set datafile columnheaders
set logscale x
set xrange [1:20000]
set xlabel "Measured time (µs)"
set grid linecolor "#dddddd" linetype 1

has(word) = strstrt(strcol("kernel"), word) > 0
family(unused) = has("cublas") || has("cudnn") || has("flash") ? 4 : has("atomic") ? 3 : \
  has("attention") || has("decode") ? 2 : 1
array names = ["Tiled GEMMs", "Attention and decoding", "Atomics", "Libraries"]
do for [f = 1:|names|] {
  set style line f pointtype 7 pointsize 0.3 \
    linecolor rgb word("#0072b2 #d55e00 #009e73 #cc79a7", f)
}
of_family(f, name) = family(0) == f ? column(name) : NaN

set multiplot layout 1,2 title "H100, new shapes and tilings"

set logscale y
set yrange [1:20000]
set ylabel "Predicted time (µs)"
set key top left Left reverse samplen 1
plot x linecolor "#999999" notitle, \
  for [f = 1:|names|] rows using "time_us":(of_family(f, "predicted_us")) linestyle f title names[f]

unset logscale y
set yrange [*<-20:20<*]
set ylabel "Error (%); the band is ±15%"
unset key
set object rectangle from graph 0, first -15 to graph 1, first 15 behind \
  fillcolor "#f0f0f0" fillstyle solid noborder
plot for [f = 1:|names|] rows using "time_us":(of_family(f, "error_percent")) linestyle f

unset multiplot
