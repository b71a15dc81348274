// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * ledger ROUNDS [crash]
 *
 * settle() calls listed() twice, and both are inlined. The call marked "slow" takes the time.
 */
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

struct entry {
	int account;
	long cents;
	std::string memo;
};

static inline bool listed(const std::vector<int> &list, int account)
{
	return std::count(list.begin(), list.end(), account) != 0;
}

static inline __attribute__((always_inline)) void post(volatile long *to, long cents)
{
	*to = cents; /* fault */
}

__attribute__((noinline)) static long settle(const std::vector<entry> &entries,
					     const std::vector<int> &few,
					     const std::vector<int> &many, long *out)
{
	long sum = 0;

	for (const entry &each : entries) {
		if (listed(few, each.account))
			sum++;
		if (!listed(many, each.account)) /* slow */
			sum += each.cents;
	}
	post(out, sum); /* posting */
	return sum;
}

/* Takes little time, but makes much code. */
__attribute__((noinline)) static size_t tidy(std::vector<entry> &entries)
{
	std::unordered_map<std::string, std::deque<long>> by_memo;
	std::map<int, std::vector<std::string>> by_account;

	std::stable_sort(entries.begin(), entries.end(),
			 [](const entry &a, const entry &b) { return a.cents < b.cents; });
	std::sort(entries.begin(), entries.end(),
		  [](const entry &a, const entry &b) { return a.memo < b.memo; });
	for (const entry &each : entries) {
		by_memo[each.memo].push_front(each.cents);
		by_account[each.account].push_back(each.memo);
	}
	return by_memo.size() + by_account.size();
}

int main(int argc, char **argv)
{
	std::vector<int> few(20), many(20000);
	std::vector<entry> entries;
	long posted, sum;

	for (size_t i = 0; i < many.size(); i++)
		many[i] = few[i % few.size()] = (int)(i * 7919 % 100003);
	for (int i = 0; i < 500; i++)
		entries.push_back({ i * 31, i % 97, "memo " + std::to_string(i % 50) });
	sum = (long)tidy(entries);
	for (int round = argc > 1 ? atoi(argv[1]) : 1; round; round--)
		sum += settle(entries, few, many, argc > 2 && round == 1 ? nullptr : &posted);
	printf("%ld\n", sum);
	return 0;
}
