<?php

/* The PHP SDK under the line protocol of tests/e2e/sdk_kit.py, and cues about processes. */

declare(strict_types=1);

use Flametap\Flametap;
use Flametap\NoProfile;

require __DIR__ . '/../../../../sdk/php/load.php';
require __DIR__ . '/work.php';

const PATIENCE = 15;

$spans = [];
$pairs = fn (array $words): array => array_column(array_chunk($words, 2), 1, 0);
$cues = [
    'begin' => function ($slot, $name, $traceId, $spanId, $sampled, ...$tags) use (&$spans, $pairs) {
        return ($spans[$slot] = Flametap::begin($name, $traceId, $spanId, $pairs($tags), $sampled === '1'))->spanId();
    },
    'span' => function ($slot, $parent, $name, $spanId) use (&$spans) {
        return ($spans[$slot] = $spans[$parent]->span($name, $spanId))->spanId();
    },
    'name' => function ($slot, $name) use (&$spans) {
        $spans[$slot]->setName($name);
    },
    'tag' => function ($slot, $key, $value) use (&$spans) {
        $spans[$slot]->setTag($key, $value);
    },
    'end' => function ($slot, $status, $failed) use (&$spans) {
        $spans[$slot]->end($status, $failed === '1');
    },
    'profile' => function ($slot, $format, $ms, ...$options) use (&$spans, $pairs) {
        $options = $pairs($options);
        $kind = $options['kind'] ?? null;
        return bin2hex($spans[$slot]->profile($format, ['kind' => null] + $options, $kind, $ms / 1000)->data);
    },
    'demand' => fn ($kind, $ms) => Flametap::demand($kind, $ms / 1000, PATIENCE),
    'id' => fn () => Flametap::profilerId(PATIENCE) ?? throw new NoProfile('unavailable', 'no id'),
    'churn' => function ($count, $text) {
        while ($count-- > 0) {
            Flametap::begin($text, tags: ['a' => $text, 'b' => $text, 'c' => $text])->end();
        }
    },
    'block' => fn ($name, $ms) => bin2hex(
        Flametap::profile(fn () => work_0((float) $ms), name: $name, timeout: PATIENCE)->result()->data
    ),
    // In fibers, which take turns.
    'overlap' => function ($count, $ms, $hogMs) {
        $fibers = $ids = [];
        for ($number = 0; $number < $count; $number++) {
            $fibers[] = new Fiber(function () use ($number, $ms, $hogMs, &$ids) {
                $ids[] = ($transaction = Flametap::begin("number $number"))->spanId();
                for ($turn = 0; $turn < 5; $turn++) {
                    Fiber::suspend();
                    $transaction->resume();
                    "work_$number"($ms / 5);
                    $deadline = hrtime(true) + $hogMs * 1e6;
                    while ([$number, $turn] === [0, 2] && hrtime(true) < $deadline) {
                        work_0(100);
                    }
                }
                $transaction->end();
            });
        }
        for ($round = 0; $round <= 5; $round++) {
            array_walk($fibers, fn (Fiber $fiber) => $round === 0 ? $fiber->start() : $fiber->resume());
        }
        return implode(' ', $ids);
    },
    'fork' => function ($how, $ms) {
        if (($pid = $how === 'sdk' ? Flametap::fork() : pcntl_fork()) === 0) {
            Flametap::begin('child');
            work_1((float) $ms);
            exit(0);
        }
        pcntl_waitpid($pid, $status);
        return $status === 0 ? (string) $pid : "the child's status is $status";
    },
    'compute' => function ($ms) {
        work_0((float) $ms);
    },
    'sleeps' => fn () => (string) getrusage(1)['ru_nvcsw'],
    'wait' => fn () => (string) pcntl_wait($status, WNOHANG),
    'sigpipe' => fn () => (string) pcntl_signal(SIGPIPE, SIG_DFL),
];

Flametap::start(service: 'kit', labels: ['zone' => 'a']);
echo "ready\n";
while (($line = fgets(STDIN)) !== false) {
    $words = array_map(fn ($word) => $word === '-' ? null : rawurldecode($word), explode(' ', rtrim($line, "\n")));
    try {
        $answer = $cues[array_shift($words)](...$words);
        echo $answer === null ? "ok\n" : "ok $answer\n";
    } catch (NoProfile $reason) {
        echo $reason->notProfiled() ? 'rest ' : 'none ', rawurlencode($reason->getMessage()), "\n";
    }
}
