<?php

/* Prints a number of transactions, and the microseconds of CPU time for one of them. */

declare(strict_types=1);

use Flametap\Flametap;

require __DIR__ . '/../../../../sdk/php/load.php';
require __DIR__ . '/../../php/work.php';

const TRANSACTIONS = 20_000;

Flametap::profilerId(15) ?? throw new RuntimeException('no bridge');
$start = cpuMs();
for ($count = 0; $count < TRANSACTIONS; $count++) {
    $last = Flametap::begin('GET /orders/{id}', '4bf92f3577b34da6a3ce929d0e0e4736');
    $last->end(200);
}
$pair = (cpuMs() - $start) * 1000 / TRANSACTIONS;
$last->profile(timeout: 15);
echo TRANSACTIONS, " $pair\n";
