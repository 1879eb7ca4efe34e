# Makes up a web server's log, parses it into records, and sums those up by visitor and by page.
use strict;
use warnings;

srand 1;
my $longest = 0;
for my $day (1 .. 8) {
    my @lines = map {
        sprintf 'visitor%d [%02d:%02d] "GET /shop/%d/item?id=%d&colour=%d" %d',
            rand 3000, rand 24, rand 60, rand 200, rand 5000, rand 9, rand 90000
    } 1 .. 20000;
    my (%visits, %pages);
    for (@lines) {
        my ($visitor, $time, $page, $query, $size) = /^(\w+) \[(.*?)\] "GET (.*?)\?(.*?)" (\d+)/
            or die "cannot parse $_";
        my %arguments = map { split /=/ } split /&/, $query;
        push @{ $visits{$visitor} }, { time => $time, page => $page, arguments => \%arguments };
        $pages{$page}{ $arguments{colour} } += $size;
    }
    for my $visitor (sort keys %visits) {
        my @sorted = sort { $a->{time} cmp $b->{time} } @{ $visits{$visitor} };
        my $path = join ' > ', map { "$_->{page}#$_->{arguments}{id}" } @sorted;
        $longest = length $path if length $path > $longest;
    }
}
print "$longest\n";
