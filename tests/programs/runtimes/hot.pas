{ Spends its time in hotLoop, which also allocates through libc. }
program hot;

uses cmem;

var
  kept: pointer;
  round: longint;

function hotLoop(count: longint): int64;
var
  i: longint;
  sum: int64;
begin
  sum := 0;
  for i := 1 to count do
    sum := (sum * 31 + i) mod 1000003;
  GetMem(kept, 4321);
  hotLoop := sum
end;

begin
  for round := 1 to 200 do
    hotLoop(300000)
end.
