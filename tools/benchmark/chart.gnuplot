# The headline speedups. page.py defines $means: a row for each type and direction, and a column for
# each layout.
set terminal svg size 760,320 font "sans-serif,13" background "white" name "speedups"
set datafile separator comma
set ylabel "Times faster than oneDNN"
set key above horizontal reverse Left samplen 1.5 width 2 autotitle columnheader
set border 3
set tics nomirror
set xtics scale 0
set yrange [0:*]
set style data histograms
set style fill solid noborder
set for [i = 1:3] linetype i linecolor rgb word("#0072b2 #e69f00 #009e73", i)
set arrow from graph 0, first 1 to graph 1, first 1 nohead front dashtype 2 linecolor "black"
plot for [i = 2:*] $means using i:xtic(1)
