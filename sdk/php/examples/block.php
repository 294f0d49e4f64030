<?php

/* Prints the profile of a block. Run it in a project that requires flametap/flametap. */

declare(strict_types=1);

use Flametap\Flametap;
use Flametap\NoProfile;

require getcwd() . '/vendor/autoload.php';

$countPrimes = function (): int {
    for ($count = 0, $n = 2; $n < 600_000; $n++) {
        for ($d = 2; $d * $d <= $n && $n % $d !== 0; $d++) {
            continue;
        }
        $count += $d * $d > $n ? 1 : 0;
    }
    return $count;
};

Flametap::start(service: 'primes', rate: 100);
$block = Flametap::profile($countPrimes, 'top');
echo "$block->value primes\n";
try {
    echo $block->result();
} catch (NoProfile $reason) {
    fwrite(STDERR, "no profile: {$reason->getMessage()}\n");
    exit(1);
}
