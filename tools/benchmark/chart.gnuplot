# Speedups over the best peer. summary.py defines `least`, where the axis starts, and two tables:
#   $jobs   row, median, name, peers, the median as text, the count of slower cases as text
#   $cases  place within a row, speedup
most = 64
set encoding utf8
set terminal svg size 820, 76 + 40 * |$jobs| font "sans-serif,13" background "white" name "speedups"
set lmargin at screen 0.29
set rmargin at screen 0.83
set tmargin 1.4
set bmargin 3
set border 1 linecolor "#888888"
unset key
unset ytics
set yrange [|$jobs| - 0.5:-0.5]
set logscale x 2
set xrange [0.98 * least:1.04 * most]
set xtics nomirror scale 0 textcolor "black" ("0.25" 0.25, "0.5" 0.5, "1" 1, "2" 2, "4" 4, "8" 8, "16" 16, "32" 32, "≥ 64" most)
set grid xtics linetype 1 linecolor "#e4e4e4"
set xlabel "Times as fast as the best peer: a dot for each case, and a bar at the median" offset 0, 0.3
set arrow from 1, graph 0 to 1, graph 1 nohead linecolor "#555555"
set label "slower " at 1, graph 1 right offset -0.3, 0.5 textcolor "#d55e00"
set label " faster" at 1, graph 1 left offset 0.4, 0.5 textcolor "#0072b2"
bold(text) = "{/:Bold " . text . "}"
clamp(x) = x < most ? x : most
plot $cases using (clamp($2)):1:($2 < 1 ? 0x30d55e00 : 0x800072b2) with points pointtype 7 pointsize 0.55 linecolor rgb variable, \
     $jobs using (clamp($2)):($1 - 0.36):(0):(0.72) with vectors nohead linewidth 2.5 linecolor "black", \
     $jobs using (least):($1 - 0.17):(bold(strcol(3))) with labels right offset -1, 0, \
     $jobs using (least):($1 + 0.21):4 with labels right offset -1, 0 font ",11" textcolor "#555555", \
     $jobs using (most):($1 - 0.17):(bold(strcol(5))) with labels left offset 2, 0, \
     $jobs using (most):($1 + 0.21):6 with labels left offset 2, 0 font ",11" textcolor "#555555"
